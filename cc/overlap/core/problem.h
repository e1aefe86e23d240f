// One call of each op, as the kernels see it. All leading axes are one axis of independent sets.
// Make these only for a result that is not empty.
#pragma once

#include "cc/core/op.h"
#include "cc/overlap/core/box.h"
#include "cc/overlap/core/ops.h"

namespace tf_roiops::overlap {

struct ComparisonOptions {
  Angles angles;
  bool pairwise;
  // Whether the intersection is divided by the first box's area, rather than by the union.
  bool over_first;
};

// Compares each of one input's boxes with its partners in the other.
template <class P>
struct Comparison : ComparisonOptions {
  // `result` is the overlaps, or the gradient of the input whose boxes are then the own ones.
  Comparison(const Op& op, const Operands& inputs, const Tensor& result)
      : ComparisonOptions(op.options<ComparisonOptions>()),
        own_is_first(result.name != kBoxes2.name),
        backward(op.is_gradient()),
        grad(inputs[kGrad].as<P>()) {
    const Tensor &own = inputs[own_is_first ? kBoxes1 : kBoxes2],
                 &other = inputs[own_is_first ? kBoxes2 : kBoxes1];
    own_rows = own.as<P>();
    other_rows = other.as<P>();
    owns = own.shape.elements() / kBoxWidth;
    others = other.shape.elements() / kBoxWidth;
    owns_per_set = pairwise ? own.shape[-2] : 1;
    partners = pairwise ? other.shape[-2] : 1;
  }

  // Boxes are numbered through all sets. A box's partners are consecutive.
  TF_ROIOPS_INLINE int FirstPartner(int own) const { return own / owns_per_set * partners; }
  // Where the overlap with its first partner lies, and how far it is to the next.
  TF_ROIOPS_INLINE int64_t FirstPlace(int own) const {
    if (own_is_first) return int64_t{own} * partners;
    return int64_t{FirstPartner(own)} * owns_per_set + own % owns_per_set;
  }
  TF_ROIOPS_INLINE int64_t place_step() const { return own_is_first ? 1 : owns_per_set; }

  bool own_is_first, backward;
  const P *own_rows, *other_rows, *grad;
  int owns, others, owns_per_set, partners;
};

struct SuppressionOptions {
  Angles angles;
  int most_kept;
  float iou_threshold;
};

template <class P>
struct Suppression : SuppressionOptions {
  Suppression(const Op& op, const Operands& inputs, const Tensor& result)
      : SuppressionOptions(op.options<SuppressionOptions>()),
        rows(inputs[kBoxes].as<P>()),
        scores(inputs[kScores].as<P>()),
        score_threshold(inputs[kScoreThreshold].as<P>()),
        classes(Integers::Of(inputs[kClasses])),
        sets(result.shape.elements() / most_kept),
        boxes_per_set(inputs[kScores].shape[-1]) {}

  TF_ROIOPS_INLINE bool IsCandidate(P score) const {
    return score_threshold ? score > *score_threshold : score == score;
  }
  TF_ROIOPS_INLINE int64_t ClassOf(int64_t box) const { return classes.present ? classes[box] : 0; }
  // In float32, as the threshold is: an IoU of 3/10 is not above 0.3 in either precision.
  TF_ROIOPS_INLINE bool Suppresses(P iou) const { return static_cast<float>(iou) > iou_threshold; }

  // The threshold may be null.
  const P *rows, *scores, *score_threshold;
  Integers classes;
  int64_t sets;
  int boxes_per_set;
};

}  // namespace tf_roiops::overlap
