// Runs a call on host memory, in the ways most likely to show a mistake.
#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

#include "cc/testing/interface.h"
#include "cc/testing/thread_order.h"
#include "cc/testing/traffic.h"

namespace tf_roiops::testing {

enum class Kernels : int32_t { kCpu, kCuda, kDeterministicCuda, kObvious, kObviousChannelsFirst };

// tests/support/standalone/runner.py mirrors these two structs.
struct Settings {
  Kernels kernels;
  int32_t instruction_set, threads;
  ThreadOrder order;
  // Starts every tensor one element past an aligned address, as a slice may.
  int32_t misaligned;
  // The byte that results and CUDA scratch hold beforehand. 0xff makes a NaN in every float type.
  int32_t fill;
  int64_t chunk_bytes;
};

struct Outcome {
  RoiopsStatus status;
  int32_t helpers;
  // For the CPU, 0 unless heap_meter.cc is linked.
  int64_t scratch_bytes;
  Traffic traffic;
};

// Owns buffers that end exactly where their tensors do, so that AddressSanitizer sees any overrun.
class Memory {
 public:
  void* Allocate(int64_t bytes, int shift, int fill);
  void Provide(RoiopsTensor& tensor, const Settings& settings);

 private:
  std::vector<std::unique_ptr<void, void (*)(void*)>> blocks_;
};

// Plans the call, puts its results in `memory`, and runs it.
Outcome RunOnHost(RoiopsCall& call, const Settings& settings, Memory& memory);

}  // namespace tf_roiops::testing
