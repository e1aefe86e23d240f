#include "cc/sampling/core/ops.h"

#include "cc/core/op.h"
#include "cc/sampling/core/shapes.h"

namespace tf_roiops::sampling {
namespace {

void Declare(const char* name, const char* label, Kind kind, std::vector<Operand> inputs,
             std::vector<std::string> attributes) {
  const auto parse = [kind](const Attributes& given) { return ParseOptions(kind, given); };
  const auto shapes = [](const Op& op, const Operands& given) {
    return std::vector{OutputShape(op, given)};
  };
  const Operand output = kOutput.Channels(inputs.front().channel_axis);
  OpSpec spec{kFamily, name, label, inputs, {output}, attributes, parse, shapes};
  spec.reads_bytes = kind == Kind::kGrid || kind == Kind::kFlow;
  Register(std::move(spec));
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  Declare("RoiopsGridSample", "grid_sample", Kind::kGrid,
          {MapCalled("features").Channels(1), PositionsCalled("grid")},
          {"mode: {'bilinear', 'nearest', 'bicubic'} = 'bilinear'",
           "padding_mode: {'zeros', 'border', 'reflection'} = 'zeros'",
           "align_corners: bool = false", "coordinates: {'normalized', 'pixels'} = 'normalized'"});
  Declare("RoiopsDenseImageWarp", "dense_image_warp", Kind::kFlow,
          {MapCalled("image").Channels(1), PositionsCalled("flow").Channels(1)}, {});
  Declare("RoiopsDeformAttention", "deform_attention", Kind::kAttention,
          {MapCalled("values"), PositionsCalled("locations"), kWeights, kLevelShapes},
          {"points_per_level: list(int) = []", "mode: {'bilinear', 'discrete'} = 'bilinear'"});
  Declare("RoiopsDeformAggregate", "deform_aggregate", Kind::kAggregate,
          {MapCalled("features").Channels(1), PositionsCalled("offsets").Channels(1),
           kWeights.Channels(1)},
          WindowAttributes({"kernel_size: list(int)", "offset_scale: float = 1.0",
                            "remove_center: bool = false"}));
}

}  // namespace
}  // namespace tf_roiops::sampling
