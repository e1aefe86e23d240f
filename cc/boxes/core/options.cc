#include "cc/boxes/core/options.h"

#include <cmath>

#include "cc/core/error.h"
#include "cc/core/span.h"

namespace tf_roiops::boxes {
namespace {

void ParseScales(const Attributes& attributes, BoxOptions& options) {
  const char* name = options.pyramid ? "spatial_scales" : "spatial_scale";
  const auto scales =
      options.pyramid ? attributes.Floats(name) : std::vector{attributes.Float(name)};
  if (scales.empty() || scales.size() > kMaxLevels) {
    Refuse(name, " must hold 1 to ", kMaxLevels, " scales, got ", scales.size());
  }
  options.levels = 0;
  for (const float scale : scales) {
    if (scale < 1.0f / kMaxCoordinate || scale > kMaxCoordinate) {
      Refuse(name, " must be positive, from 2^-20 to 2^20, got ", scale);
    }
    options.scales[options.levels++] = scale;
  }
}

void ParseSampling(const Attributes& attributes, BoxOptions& options) {
  const int least = options.kind == BoxKind::kDeformPsRoiPool ? 1 : -1;
  attributes.Ints("sampling_ratio", least, kMaxSamplingRatio, 2, options.samples);
  for (int& samples : options.samples) samples = Max(samples, 0);
}

void ParseSizeRule(const Attributes& attributes, BoxOptions& options) {
  options.canonical_size = attributes.Float("canonical_size");
  if (options.canonical_size <= 0) {
    Refuse("canonical_size must be positive, got ", options.canonical_size);
  }
  attributes.Ints("canonical_level", -64, 64, 1, &options.canonical_map);
  options.canonical_map += std::ilogb(options.scales[0]);
}

}  // namespace

BoxOptions ParseOptions(BoxKind kind, bool pyramid, const Attributes& attributes) {
  BoxOptions options{};
  options.kind = kind;
  options.pyramid = pyramid;
  attributes.Ints("output_size", 1, kMaxBinsPerAxis, 2, options.bins);
  ParseScales(attributes, options);
  if (pyramid) ParseSizeRule(attributes, options);
  if (!options.takes_whole_pixels()) ParseSampling(attributes, options);
  options.box_gradients = MayLearnBoxes(kind) && attributes.Flag("box_gradients");
  switch (kind) {
    case BoxKind::kRoiAlign:
      options.aligned = attributes.Flag("aligned");
      options.maximum = !pyramid && attributes.Choice("mode", {"avg", "max"});
      break;
    case BoxKind::kRoiAlignRotated:
      options.aligned = attributes.Flag("aligned");
      options.angle_scale =
          attributes.Choice("angle_unit", {"radians", "degrees"}) ? M_PI / 180 : 1;
      if (attributes.Flag("clockwise")) options.angle_scale *= -1;
      break;
    case BoxKind::kRoiPool:
      options.maximum = true;
      break;
    case BoxKind::kPsRoiPool:
      attributes.Ints("group_size", 1, kMaxBinsPerAxis, 2, options.cells);
      options.convention = Convention(attributes.Choice("convention", {"mxnet", "torchvision"}));
      break;
    case BoxKind::kPsRoiAlign:
      for (const int axis : {kY, kX}) options.cells[axis] = options.bins[axis];
      break;
    case BoxKind::kDeformPsRoiPool:
      attributes.Ints("group_size", 1, kMaxBinsPerAxis, 2, options.cells);
      options.offset_scale = attributes.Float("offset_scale");
      break;
  }
  return options;
}

}  // namespace tf_roiops::boxes
