#include "cc/matching/core/ops.h"

#include "cc/core/checks.h"
#include "cc/core/error.h"
#include "cc/matching/core/anchors.h"
#include "cc/matching/core/assignment.h"

namespace tf_roiops::matching {
namespace {

std::vector<Shape> AssignmentShapes(const Op&, const Operands& inputs) {
  const Shape& costs = inputs[kCosts].shape;
  if (!costs.has_rank) return {costs};
  if (costs.rank() < 2 || Max(costs[-1], costs[-2]) > kMaxSide) {
    Refuse("costs must have shape [..., rows, columns], with at most ", kMaxSide, " of each, got ",
           costs);
  }
  Shape shape{{costs.sizes.begin(), costs.sizes.end() - 2}};
  for (const Operand& counts : {kRowCounts, kColumnCounts}) {
    shape = CheckShape(inputs[counts], shape, "the leading axes of costs");
  }
  if (shape.elements() > kMaxCount) {
    Refuse("costs may hold at most ", kMaxCount, " problems, got shape ", costs);
  }
  shape.sizes.push_back(costs[-2]);
  return {shape};
}

std::any ParseThresholds(const Attributes& given) {
  const Thresholds options{given.Float("positive_iou"), given.Float("negative_iou"),
                           given.Flag("best_anchors")};
  if (options.positive <= 0 || options.positive > 1) {
    Refuse("positive_iou must be above 0 and at most 1, got ", options.positive);
  }
  if (options.negative < 0 || options.negative > options.positive) {
    Refuse("negative_iou must be from 0 to positive_iou, which is ", options.positive, ", got ",
           options.negative);
  }
  return options;
}

std::vector<Shape> MatchShapes(const Op&, const Operands& inputs) {
  const Shape &anchors = inputs[kAnchors].shape, &targets = inputs[kTargets].shape;
  for (const Tensor& boxes : {inputs[kAnchors], inputs[kTargets]}) {
    const Shape& shape = boxes.shape;
    if (!shape.has_rank) continue;
    if (shape.rank() < 2 || shape.rank() > 3 || Differ(shape[-1], 4)) {
      Refuse(boxes.name, " must have shape [boxes, 4] or [batch, boxes, 4], got ", shape);
    }
    if (shape.elements() / 4 > kMaxCount || Max(shape[0], shape[-2]) > kMaxCount) {
      Refuse(boxes.name, " may hold at most ", kMaxCount, " boxes, got shape ", shape);
    }
  }
  if (!anchors.has_rank || !targets.has_rank) return {Shape{{}, false}};
  if (targets[-2] > kMaxSide) {
    Refuse("targets may hold at most ", kMaxSide, " boxes for each image, got shape ", targets);
  }
  Shape shape;
  if (anchors.rank() == 3 && targets.rank() == 3) {
    CheckShape(inputs[kTargets], {{anchors[0], kUnknown, 4}}, "the batch of anchors");
    shape.sizes = {Max(anchors[0], targets[0])};
  } else if (anchors.rank() == 3 || targets.rank() == 3) {
    shape.sizes = {anchors.rank() == 3 ? anchors[0] : targets[0]};
  }
  Tensor counts = inputs[kTargetCounts];
  if (counts) counts.name = "boxes_per_image";
  shape = CheckShape(counts, shape, "one count for each image");
  shape.sizes.push_back(anchors[-2]);
  return {shape};
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  Register({kFamily,
            "RoiopsLinearAssignment",
            "linear_assignment",
            {kCosts, kRowCounts, kColumnCounts},
            {kMatches},
            {"maximize: bool = false"},
            [](const Attributes& given) { return Goal{given.Flag("maximize")}; },
            AssignmentShapes});
  Register(
      {kFamily,
       "RoiopsMatchBoxes",
       "match_boxes",
       {kAnchors, kTargets, kTargetCounts},
       {kMatches},
       {"positive_iou: float = 0.5", "negative_iou: float = 0.5", "best_anchors: bool = false"},
       ParseThresholds,
       MatchShapes});
}

}  // namespace
}  // namespace tf_roiops::matching
