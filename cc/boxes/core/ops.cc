#include "cc/boxes/core/ops.h"

#include "cc/boxes/core/shapes.h"
#include "cc/core/op.h"

namespace tf_roiops::boxes {
namespace {

void Declare(const char* name, const char* label, BoxKind kind, std::vector<std::string> attributes,
             std::vector<Operand> inputs = {}, Operand features = kFeatures) {
  Operand boxes = kBoxes;
  if (MayLearnBoxes(kind)) {
    boxes.role = Role::kPosition;
    attributes.push_back("box_gradients: bool = false");
  }
  inputs.insert(inputs.begin(), {features, boxes, kBoxIndices, kBoxesPerImage});
  attributes.insert(attributes.begin(), "output_size: list(int)");
  const bool pyramid = features.count == Count::kSeveral;
  const auto parse = [=](const Attributes& given) { return ParseOptions(kind, pyramid, given); };
  const auto shapes = [](const Op& op, const Operands& given) {
    return std::vector{OutputShape(op.options<BoxOptions>(), given)};
  };
  OpSpec spec{kFamily, name, label, inputs, {kOutput}, attributes, parse, shapes};
  spec.role = [](const Op& op, const Operand& input) {
    const BoxOptions& options = op.options<BoxOptions>();
    if (input.name == kBoxes.name && !options.box_gradients) return Role::kConstant;
    return input.name == kFeatures.name && options.maximum ? Role::kSelected : input.role;
  };
  spec.may_select = (kind == BoxKind::kRoiAlign && !pyramid) || kind == BoxKind::kRoiPool;
  spec.takes_real_count = spec.reads_bytes = true;
  spec.released_gradient_names = {"features", "offsets", "mask", "filters"};
  if (MayLearnBoxes(kind)) spec.released_gradient_names.push_back(kBoxes.name);
  Register(std::move(spec));
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  const char* scale = "spatial_scale: float = 1.0";
  const char* ratio = "sampling_ratio: list(int) = [0, 0]";
  const char* aligned = "aligned: bool = true";
  const char* scales = "spatial_scales: list(float)";
  const char* size = "canonical_size: float = 224.0";
  const char* level = "canonical_level: int = 4";
  const char* clockwise = "clockwise: bool = false";
  const char* angle_unit = "angle_unit: {'radians', 'degrees'} = 'radians'";
  const char* groups = "group_size: list(int)";
  Declare("RoiopsRoiAlign", "roi_align", BoxKind::kRoiAlign,
          {scale, ratio, aligned, "mode: {'avg', 'max'} = 'avg'"});
  Declare("RoiopsMultilevelRoiAlign", "multilevel_roi_align", BoxKind::kRoiAlign,
          {ratio, aligned, scales, size, level}, {kLevels}, kFeatures.Several("N"));
  Declare("RoiopsRoiAlignRotated", "roi_align_rotated", BoxKind::kRoiAlignRotated,
          {scale, ratio, aligned, clockwise, angle_unit});
  Declare("RoiopsMultilevelRoiAlignRotated", "multilevel_roi_align_rotated",
          BoxKind::kRoiAlignRotated, {ratio, aligned, scales, size, level, clockwise, angle_unit},
          {kLevels}, kFeatures.Several("N"));
  Declare("RoiopsRoiPool", "roi_pool", BoxKind::kRoiPool, {scale});
  Declare("RoiopsPsRoiPool", "ps_roi_pool", BoxKind::kPsRoiPool,
          {scale, groups, "convention: {'mxnet', 'torchvision'} = 'mxnet'"});
  Declare("RoiopsPsRoiAlign", "ps_roi_align", BoxKind::kPsRoiAlign, {scale, ratio});
  Declare("RoiopsDeformPsRoiPool", "deform_ps_roi_pool", BoxKind::kDeformPsRoiPool,
          {scale, groups, "sampling_ratio: list(int) = [4, 4]", "offset_scale: float = 0.1"},
          {kOffsets});
}

}  // namespace
}  // namespace tf_roiops::boxes
