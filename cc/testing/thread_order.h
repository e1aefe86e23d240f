// The order in which host_device.cc runs the threads of a CUDA launch.
#pragma once

#include <cstdint>

namespace tf_roiops::testing {

// kNone runs nothing. That is enough to measure scratch, since no launch depends on a result.
enum class ThreadOrder : int32_t { kForward, kReverse, kShuffled, kNone };

inline ThreadOrder thread_order = ThreadOrder::kForward;

}  // namespace tf_roiops::testing
