#include "cc/testing/host_run.h"

#include <cstring>

#include "cc/cpu/instruction_sets.h"
#include "cc/testing/heap_meter.h"
#include "cc/testing/obvious.h"
#include "cc/testing/translate.h"

// AddressSanitizer then fills the CPU kernels' scratch with NaN too.
extern "C" const char* __asan_default_options() {
  return "malloc_fill_byte=255:max_malloc_fill_size=1000000000";
}

namespace tf_roiops::testing {
namespace {

Outcome RunCuda(RoiopsCall& call, const Settings& settings) {
  static struct Scratch {
    Memory memory;
    int fill;
    int64_t bytes;
  } scratch;
  scratch = {{}, settings.fill, 0};
  const auto allocate = [](int64_t bytes) {
    scratch.bytes += bytes;
    // No better aligned than a Device promises.
    return scratch.memory.Allocate(bytes, 16, scratch.fill);
  };
  thread_order = settings.order;
  traffic = {};
  RoiopsStatus status;
  if (settings.kernels < Kernels::kObvious) {
    const bool deterministic = settings.kernels == Kernels::kDeterministicCuda;
    status = roiops_run_cuda(&call, nullptr, allocate, 0, deterministic, settings.chunk_bytes);
  } else {
    status = Guarded(&call, [&](const Op& op, const Operands& inputs, const Operands& results) {
      ObviousKernels::Of(op.spec())(op, inputs, results, {nullptr, allocate, false, false},
                                    settings.kernels == Kernels::kObviousChannelsFirst);
    });
  }
  if (ForgetMemory) ForgetMemory();
  return {status, 0, scratch.bytes, traffic};
}

Outcome RunCpu(RoiopsCall& call, const Settings& settings) {
  Outcome outcome{};
  tf_roiops_use_instruction_set(settings.instruction_set);
  if (RestartHeapMeter) RestartHeapMeter();
  outcome.status = roiops_run_cpu(&call, settings.threads, &outcome.helpers);
  if (RestartHeapMeter) outcome.scratch_bytes = RestartHeapMeter();
  return outcome;
}

}  // namespace

void* Memory::Allocate(int64_t bytes, int shift, int fill) {
  void* block;
  if (posix_memalign(&block, 64, shift + bytes)) throw std::bad_alloc();
  blocks_.emplace_back(block, std::free);
  if (WatchMemory) WatchMemory(static_cast<char*>(block) + shift, bytes);
  return std::memset(static_cast<char*>(block) + shift, fill, bytes);
}

void Memory::Provide(RoiopsTensor& tensor, const Settings& settings) {
  const int64_t bytes = TensorOf(tensor).bytes();
  const int shift = settings.misaligned ? SizeOf(DType(tensor.dtype)) : 0;
  // An empty tensor has no address in TensorFlow either.
  tensor.data = bytes ? Allocate(bytes, shift, settings.fill) : nullptr;
}

Outcome RunOnHost(RoiopsCall& call, const Settings& settings, Memory& memory) {
  if (const RoiopsStatus status = roiops_plan(&call)) return {status, 0, 0, {}};
  for (int i = 0; i < call.result_count; ++i) memory.Provide(call.results[i], settings);
  return (settings.kernels == Kernels::kCpu ? RunCpu : RunCuda)(call, settings);
}

}  // namespace tf_roiops::testing
