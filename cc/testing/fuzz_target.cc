// The libFuzzer target. Beyond the sanitizers' checks, each back end must give the same answer
// whatever its buffers held and however its threads ran, and the two must agree.
#include <cmath>
#include <iostream>

#include "cc/testing/elements.h"
#include "cc/testing/fuzzing.h"
#include "cc/testing/translate.h"

namespace tf_roiops::testing {
namespace {

template <class... Parts>
[[noreturn]] void Fail(const RoiopsCall& call, const Parts&... parts) {
  (std::cerr << ... << parts) << "\n" << call.op << " " << call.attributes << "\n";
  for (int i = 0; i < call.input_count; ++i) {
    const Tensor input = TensorOf(call.inputs[i]);
    std::cerr << call.inputs[i].name << " " << input.dtype << " " << input.shape;
    const int64_t shown = input.dtype < DType::kInt32 ? input.shape.elements() : 0;
    for (int at = 0; at < Min<int64_t>(shown, 30); ++at) {
      std::cerr << " " << Load(input.data, input.dtype, at);
    }
    std::cerr << "\n";
  }
  std::abort();
}

// Keeps an input to milliseconds, so that one which takes seconds is a finding.
bool IsAffordable(const RoiopsCall& call) {
  const auto elements = [](const int64_t* sizes, int rank) {
    double count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= sizes[axis];
    return count;
  };
  double total = 0;
  for (const auto& [tensors, count] :
       {std::pair{call.inputs, call.input_count}, std::pair{call.results, call.result_count}}) {
    for (int i = 0; i < count; ++i) total += elements(tensors[i].sizes, tensors[i].rank);
  }
  const Op op(call.op, call.attributes);
  return total <= 30'000 && total * Fuzzings::Of(op.spec()).samples(op) <= 1'000'000;
}

// `share` is of the largest finite value. At 0 the values must be equal; NaN equals NaN.
void Compare(const RoiopsCall& a, const RoiopsCall& b, double share, const char* what) {
  for (int i = 0; i < a.result_count; ++i) {
    const Tensor first = TensorOf(a.results[i]), second = TensorOf(b.results[i]);
    const int64_t count = first.shape.elements();
    double largest = 1;
    for (int64_t at = 0; share && at < count; ++at) {
      const double value = Load(first.data, first.dtype, at);
      if (IsFinite(value)) largest = Max(largest, std::fabs(value));
    }
    for (int64_t at = 0; at < count; ++at) {
      const double x = Load(first.data, first.dtype, at), y = Load(second.data, first.dtype, at);
      if (x == y || (x != x && y != y) || std::fabs(x - y) <= share * largest) continue;
      Fail(a, what, " differ at ", at, " of ", a.results[i].name, ": ", x, " and ", y);
    }
  }
}

// Runs the call twice, the second time with other threads and other contents in its buffers.
RoiopsStatus RunTwice(RoiopsCall& call, Settings settings, Memory& memory) {
  RoiopsCall again = call;
  const RoiopsStatus status = RunOnHost(call, settings, memory).status;
  if (status == kRoiopsFailed) Fail(call, call.error);
  if (status != kRoiopsOk) return status;
  settings.threads = 3;
  settings.order = ThreadOrder::kShuffled;
  settings.fill = 0x4b;
  if (RunOnHost(again, settings, memory).status != kRoiopsOk) Fail(call, again.error);
  Compare(call, again, 0, settings.kernels == Kernels::kCpu ? "two CPU runs" : "two CUDA runs");
  return status;
}

void TestOneInput(Choices choices) {
  Settings settings{};
  settings.instruction_set = choices.Below(3);
  settings.misaligned = choices.OneIn(4);
  settings.fill = 0xff;
  settings.chunk_bytes = choices.Among({0, 1, 4096, 65536});
  RoiopsCall on_cpu = Drawing::Draw(choices);
  const RoiopsStatus planned = roiops_plan(&on_cpu);
  if (planned == kRoiopsFailed) std::abort();
  if (planned != kRoiopsOk || !IsAffordable(on_cpu)) return;

  Memory memory;
  const bool small = FillInputs(on_cpu, choices, settings, memory);
  RoiopsCall on_cuda = on_cpu, with_atomics = on_cpu;
  const bool accepted = RunTwice(on_cpu, settings, memory) == kRoiopsOk;
  settings.kernels = Kernels::kDeterministicCuda;
  if (RunTwice(on_cuda, settings, memory) != kRoiopsOk) Fail(on_cuda, on_cuda.error);
  settings.kernels = Kernels::kCuda;
  settings.order = ThreadOrder::kShuffled;
  if (RunOnHost(with_atomics, settings, memory).status != kRoiopsOk)
    Fail(on_cpu, with_atomics.error);
  const Op op(on_cpu.op, on_cpu.attributes);
  if (!small) return;
  constexpr double kShares[] = {1e-2, 5e-2, 1e-3, 1e-9};
  const double share = kShares[int(OutputFor(DType(on_cpu.inputs[0].dtype)))];
  Compare(on_cuda, with_atomics, share, "CUDA with and without atomics");
  if (!accepted || Fuzzings::Of(op.spec()).may_differ(op)) return;
  Compare(on_cpu, on_cuda, share, "the CPU and CUDA");
}

}  // namespace
}  // namespace tf_roiops::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tf_roiops::testing::TestOneInput({data, size});
  return 0;
}
