// One call of match_boxes, as the kernels see it.
#pragma once

#include "cc/core/op.h"
#include "cc/matching/core/ops.h"
#include "cc/matching/core/rectangle.h"

namespace tf_roiops::matching {

constexpr int kBackground = -1, kIgnored = -2;

struct Thresholds {
  float positive, negative;
  // Whether an anchor that has some target's highest IoU is positive, however low that is.
  bool best_anchors;
};

// Make it only for a result that is not empty.
template <class P>
struct AnchorMatching : Thresholds {
  AnchorMatching(const Op& op, const Operands& inputs, const Tensor& result)
      : Thresholds(op.options<Thresholds>()),
        anchor_rows(inputs[kAnchors].as<P>()),
        target_rows(inputs[kTargets].as<P>()),
        counts(Integers::Of(inputs[kTargetCounts])),
        anchors(inputs[kAnchors].shape[-2]),
        targets(inputs[kTargets].shape[-2]),
        images(result.shape.elements() / anchors),
        has_own_anchors(inputs[kAnchors].shape.rank() == 3),
        has_own_targets(inputs[kTargets].shape.rank() == 3) {}

  TF_ROIOPS_INLINE Rectangle<P> Anchor(int64_t image, int index) const {
    return Rectangle<P>::Read(anchor_rows + 4 * (has_own_anchors * image * anchors + index));
  }
  TF_ROIOPS_INLINE Rectangle<P> Target(int64_t image, int index) const {
    return Rectangle<P>::Read(target_rows + 4 * (has_own_targets * image * targets + index));
  }
  // Returns -1 for a count that is out of range.
  TF_ROIOPS_INLINE int RealTargets(int64_t image) const {
    const int64_t count = counts.present ? counts[image] : targets;
    return count < 0 || count > targets ? -1 : count;
  }

  // Takes an anchor's best target and their IoU. It is compared in float32, as the thresholds are.
  TF_ROIOPS_INLINE int Label(int target, P iou, bool is_claimed, int real_targets) const {
    if (real_targets <= 0) return kBackground;
    if (is_claimed || static_cast<float>(iou) >= positive) return target;
    return static_cast<float>(iou) < negative ? kBackground : kIgnored;
  }

  const P *anchor_rows, *target_rows;
  Integers counts;
  int anchors, targets;
  int64_t images;
  bool has_own_anchors, has_own_targets;
};

}  // namespace tf_roiops::matching
