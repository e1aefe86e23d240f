// Where a sliding window stops along each axis of a map.
#pragma once

#include "cc/core/attributes.h"
#include "cc/core/span.h"

namespace tf_roiops {

constexpr int kMaxKernelSide = 1024;
// The largest stride, dilation or padding.
constexpr int kMaxStep = 1 << 16;

enum class Padding { kSame, kValid, kExplicit };

struct Window {
  int kernel[2], strides[2], dilations[2];
  Padding padding;
  int pads[2][2];  // [axis][before, after]
};

// Declares a window's attributes, except for the kernel's size, followed by `others`.
std::vector<std::string> WindowAttributes(std::vector<std::string> others);
// Leaves the kernel's size to the caller.
Window ParseWindow(const Attributes& attributes);

struct PaddedAxis {
  int64_t before, outputs;
};

// Either size may be unknown.
PaddedAxis Pad(const Window& window, int axis, int64_t size, int64_t kernel);

}  // namespace tf_roiops
