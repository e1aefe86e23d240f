// One call of each op, as the kernels see it. All leading axes are flattened into one axis of sets,
// which are independent of each other. Construct these only for a result that is not empty.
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

// Compares each of the "own" boxes, which are those of one input, with its partners in the other.
template <class P>
struct Comparison : ComparisonOptions {
  // If `result` is the overlaps, the own boxes are boxes1. If it is the gradient of an input, they
  // are that input's.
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
  // FirstPlace is the index of a box's overlap with its first partner, and place_step leads to the
  // next.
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
  // Whether a box has a score for each class, and the result a class for each box.
  bool scores_classes;
  // With scores for each class: whether a box competes only with its best score, and against the
  // boxes of all classes.
  bool class_agnostic;
};

// A candidate is an element of the scores, numbered through all sets.
template <class P>
struct Suppression : SuppressionOptions {
  Suppression(const Op& op, const Operands& inputs, const Tensor& result)
      : SuppressionOptions(op.options<SuppressionOptions>()),
        rows(inputs[kBoxes].as<P>()),
        scores(inputs[kScores].as<P>()),
        score_threshold(inputs[kScoreThreshold].as<P>()),
        classes(Integers::Of(inputs[kClasses])),
        sets(result.shape.elements() / most_kept / (1 + scores_classes)),
        scores_per_box(scores_classes ? inputs[kScores].shape[-1] : 1),
        boxes_per_set(scores_per_box ? inputs[kScores].shape[-1 - scores_classes] : 0),
        rotated(inputs[kBoxes].shape[-1] == kBoxWidth),
        row_per_class(inputs[kBoxes].shape.elements() / inputs[kBoxes].shape[-1] ==
                      inputs[kScores].shape.elements()) {}

  // How many candidates of a set are ranked: all of them or, if class_agnostic, one for each box.
  TF_ROIOPS_INLINE int ranked_per_set() const {
    return boxes_per_set * (class_agnostic ? 1 : scores_per_box);
  }
  // The candidate behind ranked entry `index`, counted through all sets. If class_agnostic, that is
  // the best class of box `index`.
  TF_ROIOPS_INLINE int RankedCandidate(int index) const {
    if (!class_agnostic) return index;
    const int first = index * scores_per_box;
    int best = first;
    for (int other = first + 1; other < first + scores_per_box; ++other) {
      if (scores[other] > scores[best] || scores[best] != scores[best]) best = other;
    }
    return best;
  }

  TF_ROIOPS_INLINE bool Passes(P score) const {
    return score_threshold ? score > *score_threshold : score == score;
  }
  template <class Shape>
  TF_ROIOPS_INLINE const P* RowOf(int candidate) const {
    return rows + int64_t{row_per_class ? candidate : candidate / scores_per_box} * Shape::kColumns;
  }
  template <class Shape>
  TF_ROIOPS_INLINE Shape ShapeOf(int candidate) const {
    return Shape::Read(RowOf<Shape>(candidate), angles);
  }
  // Only candidates of the same group suppress each other.
  TF_ROIOPS_INLINE int64_t GroupOf(int candidate) const {
    if (classes.present) return classes[candidate];
    return scores_classes && !class_agnostic ? candidate % scores_per_box : 0;
  }
  // In float32, as the threshold is: an IoU of 3/10 is not above 0.3 in either precision.
  TF_ROIOPS_INLINE bool Suppresses(P iou) const { return static_cast<float>(iou) > iou_threshold; }

  // `place` counts through all sets. A candidate of -1 is padding.
  TF_ROIOPS_INLINE void WriteKept(int32_t* result, int64_t place, int candidate) const {
    const int box = candidate < 0 ? -1 : candidate / scores_per_box % boxes_per_set;
    result[place * (1 + scores_classes)] = box;
    if (scores_classes) result[2 * place + 1] = candidate < 0 ? -1 : candidate % scores_per_box;
  }

  // The threshold may be null.
  const P *rows, *scores, *score_threshold;
  Integers classes;
  int64_t sets;
  int scores_per_box, boxes_per_set;
  bool rotated, row_per_class;
};

}  // namespace tf_roiops::overlap
