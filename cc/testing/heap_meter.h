// Measures the heap, in programs that link heap_meter.cc. A sanitizer's cannot: it owns malloc.
#pragma once

#include <cstdint>

namespace tf_roiops::testing {

// Returns how far the heap has risen, at most, above its level at the previous call.
__attribute__((weak)) int64_t RestartHeapMeter();

}  // namespace tf_roiops::testing
