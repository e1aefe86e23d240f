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

SuppressionOptions ParseLimits(const Attributes& attributes, const char* size_name) {
  SuppressionOptions options{};
  attributes.Ints(size_name, 0, kMaxSide, 1, &options.most_kept);
  options.iou_threshold = attributes.Float("iou_threshold");
  if (options.iou_threshold < 0 || options.iou_threshold > 1) {
    Refuse("iou_threshold must be from 0 to 1, got ", options.iou_threshold);
  }
  return options;
}

std::any ParseUprightSuppression(const Attributes& attributes) {
  return ParseLimits(attributes, "max_output_size");
}

std::any ParseRotatedSuppression(const Attributes& attributes) {
  SuppressionOptions options = ParseLimits(attributes, "max_output_size");
  options.angles = ParseAngles(attributes);
  return options;
}

std::any ParseSelection(const Attributes& attributes) {
  SuppressionOptions options = ParseLimits(attributes, "max_detections");
  options.angles = ParseAngles(attributes);
  options.scores_classes = true;
  options.class_agnostic = attributes.Flag("class_agnostic");
  return options;
}

// Returns the shape without its last axis.
Shape CheckBoxes(const Tensor& boxes, int columns = kBoxWidth) {
  Shape shape = boxes.shape;
  if (!shape.has_rank) return shape;
  if (shape.rank() < 2 || Differ(shape[-1], columns)) {
    Refuse(boxes.name, " must have shape [..., boxes, ", columns, "]",
           columns == kBoxWidth ? ", with rows of (cx, cy, w, h, angle)" : "", ", got ", shape);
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
  shape =
      CheckShape(inputs[kBoxes2], shape,
                 pairwise ? "the leading axes of boxes1" : "that of boxes1, as pairwise is false");
  shape.sizes.pop_back();
  if (pairwise) shape.sizes.insert(shape.sizes.end() - 1, firsts[-1]);
  return {shape};
}

template <int kColumns>
std::vector<Shape> SuppressionShapes(const Op& op, const Operands& inputs) {
  Shape shape = CheckBoxes(inputs[kBoxes], kColumns);
  for (const Operand& input : {kScores, kClasses}) {
    shape = CheckShape(inputs[input], shape, "one for each of the boxes");
    if (shape.has_rank && !shape.rank()) Refuse(input.name, " must have an axis for the boxes");
  }
  CheckShape(inputs[kScoreThreshold], {}, "a scalar");
  if (shape.has_rank) shape.sizes.back() = op.options<SuppressionOptions>().most_kept;
  return {shape};
}

// The result has a box's index and its class in each row.
std::vector<Shape> SelectionShapes(const Op& op, const Operands& inputs) {
  const Shape& boxes = inputs[kBoxes].shape;
  Shape shape = inputs[kScores].shape;
  CheckShape(inputs[kScoreThreshold], {}, "a scalar");
  if (boxes.has_rank &&
      (boxes.rank() < 2 || (Differ(boxes[-1], 4) && Differ(boxes[-1], kBoxWidth)))) {
    Refuse("boxes must have rows of 4 coordinates, or of 5 if they are rotated, got shape ", boxes);
  }
  if (!shape.has_rank) return {shape};
  if (shape.rank() < 2) Refuse("scores must have shape [batch, boxes, classes], got ", shape);
  const int extra_axes = boxes.rank() - shape.rank();
  bool fits =
      extra_axes == 0 || (extra_axes == 1 && (boxes[-2] == 1 || !Differ(boxes[-2], shape[-1])));
  for (int axis = 0; fits && axis < shape.rank() - 1; ++axis) {
    fits = !Differ(boxes[axis], shape[axis]);
    if (fits) shape.sizes[axis] = Max(shape[axis], boxes[axis]);
  }
  if (boxes.has_rank && !fits) {
    Refuse(
        "boxes must have shape [batch, boxes, 4 or 5] or [batch, boxes, classes, 4 or 5] for "
        "scores of shape [batch, boxes, classes], got boxes ",
        boxes, " and scores ", inputs[kScores].shape);
  }
  if (shape.elements() > kMaxCount || Max(shape[-1], shape[-2]) > kMaxCount) {
    Refuse("scores may hold at most ", kMaxCount, " scores, got shape ", shape);
  }
  shape.sizes.back() = 2;
  shape.sizes[shape.rank() - 2] = op.options<SuppressionOptions>().most_kept;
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
            ParseRotatedSuppression,
            SuppressionShapes<kBoxWidth>});
  Register({kFamily,
            "RoiopsNms",
            "nms",
            {kBoxes, kScores, kClasses, kScoreThreshold},
            {kKept},
            {"max_output_size: int", "iou_threshold: float = 0.5"},
            ParseUprightSuppression,
            SuppressionShapes<4>});
  Register({kFamily,
            "RoiopsSelectDetections",
            "select_detections",
            {kBoxes, kScores, kScoreThreshold},
            {kKept},
            {"max_detections: int", "iou_threshold: float = 0.5", "class_agnostic: bool = false",
             clockwise, angle_unit},
            ParseSelection,
            SelectionShapes});
}

}  // namespace
}  // namespace tf_roiops::overlap
