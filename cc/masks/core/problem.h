// One call, as the kernels see it, and where an image's pixels lie in a mask.
#pragma once

#include <math.h>

#include "cc/core/one_lane.h"
#include "cc/core/op.h"
#include "cc/core/span.h"
#include "cc/core/stencil.h"
#include "cc/masks/core/ops.h"

namespace tf_roiops::masks {

// float32 holds the centre of every pixel of such an image exactly.
constexpr int64_t kMaxImageSide = 1 << 22;
constexpr float kLargestCoordinate = 1 << 30, kShortestSide = 1e-18f;

struct Options {
  bool thresholded;
  float threshold;
  // Whether boxes are widened and cut to whole pixels, as torchvision does.
  bool whole_pixels;
};

// One axis of a box that has an area.
template <class P>
struct PastedAxis {
  AxisFrame<P, int> frame;

  TF_ROIOPS_INLINE P Position(int pixel) const {
    return frame.Position(static_cast<P>(pixel) + P(0.5));
  }
  // Whether a pixel of the image lies before, or after, all those that the mask reaches.
  TF_ROIOPS_INLINE bool IsBefore(int pixel) const { return Position(pixel) <= -1; }
  TF_ROIOPS_INLINE bool IsAfter(int pixel) const { return Position(pixel) >= frame.size; }
  TF_ROIOPS_INLINE bool Reaches(int pixel) const { return !IsBefore(pixel) && !IsAfter(pixel); }

  TF_ROIOPS_INLINE AxisTaps<OneLane<P>, 2> Taps(int pixel) const {
    AxisTaps<OneLane<P>, 2> taps;
    taps.Locate({Interpolation::kLinear, Border::kZeros, false}, frame,
                static_cast<P>(pixel) + P(0.5));
    return taps;
  }
};

template <class P>
struct PastedBox {
  // A bad box has a coordinate that is NaN or out of range.
  bool bad, has_area;
  PastedAxis<P> axis[2];
};

// Make it only for a result that is not empty.
struct Problem : Options {
  Problem(const Op& op, const Operands& inputs)
      : Options(op.options<Options>()),
        dtype(inputs.dtype()),
        masks(inputs[kMasks].data),
        boxes(inputs[kBoxes].data),
        count(inputs[kBoxes].shape.elements() / 4),
        mask_size{int(inputs[kMasks].shape[-2]), int(inputs[kMasks].shape[-1])},
        image_size{int(inputs[kCanvas].shape[0]), int(inputs[kCanvas].shape[1])} {}

  template <class P>
  TF_ROIOPS_INLINE PastedBox<P> BoxAt(int64_t index) const {
    const P* row = static_cast<const P*>(boxes) + 4 * index;
    PastedBox<P> box{false, true, {}};
    TF_ROIOPS_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const P start = row[axis == kY], end = row[2 + (axis == kY)], size = mask_size[axis];
      box.bad |=
          !(Max(start, -start) <= kLargestCoordinate && Max(end, -end) <= kLargestCoordinate);
      box.has_area &= end - start >= kShortestSide;
      box.axis[axis].frame = {-start, size / Max<P>(end - start, kShortestSide), P(-0.5), size, 1};
      if (!whole_pixels) continue;
      // The mask, with a border of one pixel, is stretched over the pixels from first to last.
      const P widening = (mask_size[kX] + 2.0) / Max(mask_size[kX], 1);
      const P centre = (end + start) * P(0.5), reach = (end - start) * P(0.5) * widening;
      const P first = trunc(centre - reach), last = trunc(centre + reach);
      box.axis[axis].frame = {-first, (size + 2) / Max<P>(last - first + 1, 1), P(-1.5), size, 1};
    }
    box.has_area &= !box.bad;
    return box;
  }

  // In float32, as the threshold is.
  template <class P>
  TF_ROIOPS_INLINE bool Passes(P value) const {
    return static_cast<float>(value) >= threshold;
  }

  DType dtype;
  const void *masks, *boxes;
  int64_t count;
  int mask_size[2], image_size[2];
};

}  // namespace tf_roiops::masks
