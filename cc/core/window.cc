#include "cc/core/window.h"

#include "cc/core/error.h"
#include "cc/core/tensor.h"

namespace tf_roiops {

std::vector<std::string> WindowAttributes(std::vector<std::string> others) {
  others.insert(others.begin(), {"strides: list(int) = [1, 1]", "dilations: list(int) = [1, 1]",
                                 "padding: {'SAME', 'VALID', 'EXPLICIT'} = 'SAME'",
                                 "explicit_padding: list(int) = [0, 0, 0, 0]"});
  return others;
}

Window ParseWindow(const Attributes& attributes) {
  Window window{};
  attributes.Ints("strides", 1, kMaxStep, 2, window.strides);
  attributes.Ints("dilations", 1, kMaxStep, 2, window.dilations);
  window.padding = Padding(attributes.Choice("padding", {"SAME", "VALID", "EXPLICIT"}));
  if (window.padding == Padding::kExplicit) {
    int pads[4];
    attributes.Ints("explicit_padding", 0, kMaxStep, 4, pads);
    for (int i = 0; i < 4; ++i) window.pads[i / 2][i % 2] = pads[i];
  }
  return window;
}

PaddedAxis Pad(const Window& window, int axis, int64_t size, int64_t kernel) {
  if (!Known(size)) return {kUnknown, kUnknown};
  const int64_t stride = window.strides[axis];
  const int64_t reach = (kernel - 1) * window.dilations[axis] + 1;
  if (window.padding == Padding::kSame) {
    const int64_t outputs = CeilDiv(size, stride);
    return {Max<int64_t>((outputs - 1) * stride + reach - size, 0) / 2, outputs};
  }
  if (!Known(kernel)) return {kUnknown, kUnknown};
  const int64_t spare = size + window.pads[axis][0] + window.pads[axis][1] - reach;
  if (spare + stride < 0 && size > 0) {
    Refuse("the kernel reaches over ", reach, axis == kY ? " rows" : " columns",
           ", but features has only ", spare + reach, " with padding");
  }
  return {window.pads[axis][0], Max<int64_t>(spare + stride, 0) / stride};
}

}  // namespace tf_roiops
