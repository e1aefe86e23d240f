#include "cc/overlap/core/ops.h"

#include "cc/core/checks.h"
#include "cc/core/error.h"
#include "cc/overlap/core/problem.h"

namespace tf_roiops::overlap {
namespace {

Angles ParseAngles(const Attributes& attributes) {
  return {attributes.Flag("clockwise"),
          attributes.Choice("angle_unit", {"radians", "degrees"}) == 1};
}

std::any ParseComparison(const Attributes& attributes) {
  return ComparisonOptions{ParseAngles(attributes), attributes.Flag("pairwise"),
                           attributes.Choice("mode", {"iou", "iof"}) == 1};
}

std::any ParseSuppression(const Attributes& attributes) {
  SuppressionOptions options{ParseAngles(attributes), 0, attributes.Float("iou_threshold")};
  attributes.Ints("max_output_size", 0, kMaxSide, 1, &options.most_kept);
  if (options.iou_threshold < 0 || options.iou_threshold > 1) {
    Refuse("iou_threshold must be from 0 to 1, got ", options.iou_threshold);
  }
  return options;
}

// Returns the shape without its last axis.
Shape CheckBoxes(const Tensor& boxes) {
  Shape shape = boxes.shape;
  if (!shape.has_rank) return shape;
  if (shape.rank() < 2 || Differ(shape[-1], kBoxWidth)) {
    Refuse(boxes.name, " must have shape [..., boxes, 5], with rows of (cx, cy, w, h, angle), got ",
           shape);
  }
  shape.sizes.pop_back();
  if (shape.elements() > kMaxCount) {
    Refuse(boxes.name, " may hold at most ", kMaxCount, " boxes, got shape ", boxes.shape);
  }
  return shape;
}

std::vector<Shape> ComparisonShapes(const Op& op, const Operands& inputs) {
  const bool pairwise = op.options<ComparisonOptions>().pairwise;
  const Shape firsts = CheckBoxes(inputs[kBoxes1]), seconds = CheckBoxes(inputs[kBoxes2]);
  Shape shape = firsts.has_rank ? firsts : seconds;
  if (!shape.has_rank) return {shape};
  if (pairwise) shape.sizes.back() = kUnknown;
  shape.sizes.push_back(kBoxWidth);
  shape = CheckShape(inputs[kBoxes2], shape,
                     pairwise ? "the leading axes of boxes1, which are not broadcast"
                              : "that of boxes1, as pairwise is false");
  shape.sizes.pop_back();
  if (pairwise) shape.sizes.insert(shape.sizes.end() - 1, firsts[-1]);
  return {shape};
}

std::vector<Shape> SuppressionShapes(const Op& op, const Operands& inputs) {
  Shape shape = CheckBoxes(inputs[kBoxes]);
  for (const Operand& input : {kScores, kClasses}) {
    shape = CheckShape(inputs[input], shape, "one for each of the boxes");
    if (shape.has_rank && !shape.rank()) Refuse(input.name, " must have an axis for the boxes");
  }
  CheckShape(inputs[kScoreThreshold], {}, "a scalar");
  if (shape.has_rank) shape.sizes.back() = op.options<SuppressionOptions>().most_kept;
  return {shape};
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  const char *clockwise = "clockwise: bool = false",
             *angle_unit = "angle_unit: {'radians', 'degrees'} = 'radians'";
  Register({kFamily,
            "RoiopsRotatedIou",
            "rotated_iou",
            {kBoxes1, kBoxes2},
            {kOverlaps},
            {"pairwise: bool = true", "mode: {'iou', 'iof'} = 'iou'", clockwise, angle_unit},
            ParseComparison,
            ComparisonShapes});
  Register({kFamily,
            "RoiopsRotatedNms",
            "rotated_nms",
            {kBoxes, kScores, kClasses, kScoreThreshold},
            {kKept},
            {"max_output_size: int", "iou_threshold: float = 0.5", clockwise, angle_unit},
            ParseSuppression,
            SuppressionShapes});
}

}  // namespace
}  // namespace tf_roiops::overlap
