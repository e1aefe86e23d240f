#include "cc/xla/handler.h"

#include <cstdlib>
#include <sstream>
#include <string>

#include "cc/core/error.h"
#include "cc/core/failure.h"
#include "cc/cpu/run.h"
#include "xla/ffi/api/ffi.h"

#ifdef TF_ROIOPS_CUDA
#include "cc/cuda/run.h"
#endif

namespace tf_roiops {
namespace {

namespace ffi = xla::ffi;

Tensor TensorOf(std::string_view name, const ffi::AnyBuffer& buffer) {
  constexpr ffi::DataType kTypes[] = {ffi::F16, ffi::BF16, ffi::F32, ffi::F64,
                                      ffi::S32, ffi::S64,  ffi::U8};
  const ffi::DataType given = buffer.element_type() == ffi::PRED ? ffi::U8 : buffer.element_type();
  const auto sizes = buffer.dimensions();
  for (const ffi::DataType& type : kTypes) {
    if (type != given) continue;
    return {name, DType(&type - kTypes), {{sizes.begin(), sizes.end()}}, buffer.untyped_data()};
  }
  Refuse("got a buffer of an unknown type");
}

template <class Run>
ffi::Error Handle(ffi::RemainingArgs arguments, ffi::RemainingRets outputs, std::string_view name,
                  std::string_view attributes, std::string_view input_names, Run run) {
  try {
    const Op op{std::string(name), std::string(attributes)};
    Operands inputs;
    std::istringstream names{std::string(input_names)};
    size_t index = 0;
    for (std::string input; names >> input;) {
      const auto buffer = arguments.get<ffi::AnyBuffer>(index++).value();
      inputs.tensors.push_back(TensorOf(op.Declared(input).name, buffer));
    }
    Operands results = op.Plan(inputs);
    index = 0;
    for (Tensor& result : results.tensors) {
      result.data = outputs.get<ffi::AnyBuffer>(index++).value()->untyped_data();
    }
    run(op, inputs, results);
    return ffi::Error::Success();
  } catch (const std::exception& error) {
    const Failure failure = Describe(std::string(name), error);
    return {ffi::ErrorCode(failure.code), failure.message};
  }
}

auto Binding() {
  return ffi::Ffi::Bind()
      .RemainingArgs()
      .RemainingRets()
      .Attr<std::string_view>("op")
      .Attr<std::string_view>("attributes")
      .Attr<std::string_view>("inputs")
      .Attr<bool>("tf32");
}

// The default, which serves JAX: it has no switch for determinism but XLA's own flags.
bool FlagsAskForDeterminism() {
  static const bool asked = [] {
    const char* text = std::getenv("XLA_FLAGS");
    std::istringstream flags(text ? text : "");
    for (std::string flag; flags >> flag;) {
      for (const std::string name :
           {"--xla_gpu_deterministic_ops", "--xla_gpu_exclude_nondeterministic_ops"}) {
        if (flag == name || flag == name + "=true" || flag == name + "=1") return true;
      }
    }
    return false;
  }();
  return asked;
}

ffi::Error OnCpu(ffi::RemainingArgs arguments, ffi::RemainingRets outputs, std::string_view name,
                 std::string_view attributes, std::string_view inputs, bool, ffi::ThreadPool lent) {
  const cpu::ThreadPool pool(lent.num_threads(),
                             [&](std::function<void()> work) { lent.Schedule(std::move(work)); });
  return Handle(arguments, outputs, name, attributes, inputs,
                [&](const auto&... call) { cpu::Run(call..., pool); });
}

#ifdef TF_ROIOPS_CUDA
ffi::Error OnCuda(ffi::RemainingArgs arguments, ffi::RemainingRets outputs, std::string_view name,
                  std::string_view attributes, std::string_view inputs, bool tf32, void* stream,
                  ffi::ScratchAllocator scratch) {
  const auto allocate = [&](int64_t bytes) {
    const auto memory = scratch.Allocate(bytes, 16);
    if (!memory) throw std::bad_alloc();
    return *memory;
  };
  const cuda::Device device{stream, allocate, tf32, tf_roiops_xla_is_deterministic()};
  return Handle(arguments, outputs, name, attributes, inputs,
                [&](const auto&... call) { cuda::Run(call..., device); });
}
#endif

}  // namespace
}  // namespace tf_roiops

using namespace tf_roiops;

bool (*tf_roiops_xla_is_deterministic)() = FlagsAskForDeterminism;

XLA_FFI_DEFINE_HANDLER_SYMBOL(tf_roiops_xla_cpu, OnCpu, Binding().Ctx<ffi::ThreadPool>());
#ifdef TF_ROIOPS_CUDA
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    tf_roiops_xla_cuda, OnCuda,
    Binding().Ctx<ffi::PlatformStream<void*>>().Ctx<ffi::ScratchAllocator>());
#endif
