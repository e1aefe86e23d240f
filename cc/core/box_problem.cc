#include "cc/core/box_problem.h"

#include <cmath>

#include "cc/core/error.h"

namespace tf_roiops {
namespace {

void ParseScales(const Attributes& attributes, BoxOptions& options) {
  const bool multilevel = options.kind == BoxKind::kMultilevelRoiAlign;
  const char* name = multilevel ? "spatial_scales" : "spatial_scale";
  const auto scales = multilevel ? attributes.Floats(name) : std::vector{attributes.Float(name)};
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

int BoxColumns(const BoxOptions& options) {
  return options.kind == BoxKind::kRoiAlignRotated ? 5 : 4;
}

// Returns the batch and the channels that the maps share, as a map's shape.
Shape CheckPyramid(const BoxOptions& options, const Operands& inputs) {
  if (static_cast<int>(inputs.features.size()) != options.levels) {
    Refuse("features has ", inputs.features.size(), " maps but spatial_scales has ", options.levels,
           " scales");
  }
  Shape shared = CheckFeatures(inputs.features[0]);
  for (const Tensor& map : inputs.features) {
    CheckFeatures(map);
    CheckType("features", map, inputs.features[0].dtype);
    shared = CheckShape("features", map, {{shared[0], kUnknown, kUnknown, shared[3]}},
                        "every map has the same batch and channels");
  }
  if (options.kind != BoxKind::kMultilevelRoiAlign || inputs.levels) return shared;
  for (int level = 0; level < options.levels; ++level) {
    const float expected = std::ldexp(1.0f, std::ilogb(options.scales[0]) - level);
    if (options.scales[level] != expected) {
      Refuse("spatial_scales must be consecutive powers of two, finest first, unless levels is ",
             "given: expected ", expected, " for map ", level, ", got ", options.scales[level]);
    }
  }
  return shared;
}

Shape CheckIntegers(std::string_view name, const Tensor& tensor, Shape expected,
                    std::string_view meaning) {
  if (!tensor) return expected;
  if (tensor.dtype < DType::kInt32) Refuse(name, " must be int32 or int64, got ", tensor.dtype);
  return CheckShape(name, tensor, std::move(expected), meaning);
}

// Returns the output's leading sizes: [K] or [B, N].
Shape CheckBoxes(const BoxOptions& options, const Operands& inputs, int64_t images) {
  if (!inputs.boxes) Refuse("boxes is missing");
  CheckType("boxes", inputs.boxes, PrecisionFor(inputs.features[0].dtype));
  if (inputs.box_indices && inputs.boxes_per_image) {
    Refuse("give box_indices or boxes_per_image, not both");
  }
  images = CheckIntegers("boxes_per_image", inputs.boxes_per_image, {{images}}, "one per image")[0];
  CheckIntegers("box_count", inputs.box_count, {}, "a scalar");
  const Shape& boxes = inputs.boxes.shape;
  const int columns = BoxColumns(options);
  Shape leading{{}, false};
  if (boxes.rank() == 3 && !inputs.box_indices) {
    leading = CheckShape("boxes", inputs.boxes, {{images, kUnknown, columns}},
                         "images, boxes, coordinates");
    leading.sizes.pop_back();
  } else if (inputs.box_indices || (inputs.boxes_per_image && boxes.has_rank)) {
    leading = {{CheckShape("boxes", inputs.boxes, {{kUnknown, columns}},
                           "no index column beside box_indices or boxes_per_image")[0]}};
  } else if (boxes.has_rank) {
    if (boxes.rank() != 2 || (Differ(boxes[1], columns) && Differ(boxes[1], columns + 1))) {
      Refuse("boxes must have shape [K, ", columns + 1, "], [K, ", columns, "] or [B, N, ", columns,
             "], got ", boxes);
    }
    if (boxes[1] == columns && Differ(images, 1) && boxes[0] > 0) {
      Refuse("boxes of shape ", boxes, " need box_indices, boxes_per_image or an index column, ",
             "as features has ", images, " images");
    }
    leading = {{boxes[0]}};
  }
  leading = CheckIntegers("box_indices", inputs.box_indices, leading, "one per box");
  if (leading.has_rank) leading = CheckIntegers("levels", inputs.levels, leading, "one per box");
  if (leading.elements() > kMaxCount || leading[-1] > kMaxCount) {
    Refuse("boxes may hold at most ", kMaxCount, " boxes, got ", boxes);
  }
  return leading;
}

int64_t OutputChannels(const BoxOptions& options, int64_t map_channels) {
  if (!Known(map_channels)) return kUnknown;
  const int cells = options.cells[kY] * options.cells[kX];
  if (map_channels % cells) {
    Refuse("features has ", map_channels, " channels, which is not a multiple of the ", cells,
           " cells of ", options.kind == BoxKind::kPsRoiAlign ? "output_size" : "group_size", "=(",
           options.cells[kY], ", ", options.cells[kX], ")");
  }
  return map_channels / cells;
}

void CheckOffsets(const Operands& inputs, Shape expected, int64_t channels) {
  CheckType("offsets", inputs.offsets, inputs.boxes.dtype);
  if (!expected.has_rank) return;
  expected.sizes.resize(expected.rank() + 3, kUnknown);
  const Shape shape = CheckShape("offsets", inputs.offsets, expected,
                                 "per box: part rows, part columns, 2 * classes");
  for (const int64_t parts : {shape[-3], shape[-2]}) {
    if (parts == 0 || parts > kMaxBinsPerAxis) {
      Refuse("offsets must have 1 to ", kMaxBinsPerAxis, " parts along each axis, got ", shape);
    }
  }
  if (!Known(shape[-1])) return;
  const int64_t classes = shape[-1] / 2;
  if (!classes || shape[-1] % 2 || classes > kMaxCount || (Known(channels) && channels % classes)) {
    Refuse("offsets must end in 2 * classes, where classes divides the output's channels ",
           Shape{{channels}}, ", got ", shape);
  }
}

Integers IntegersOf(const Tensor& tensor) {
  return {tensor.data, tensor.present, tensor.dtype == DType::kInt64};
}

}  // namespace

BoxOptions ParseOptions(BoxKind kind, const Attributes& attributes) {
  BoxOptions options{};
  options.kind = kind;
  attributes.Ints("output_size", 1, kMaxBinsPerAxis, 2, options.bins);
  ParseScales(attributes, options);
  if (kind != BoxKind::kRoiPool && kind != BoxKind::kPsRoiPool) ParseSampling(attributes, options);
  switch (kind) {
    case BoxKind::kRoiAlign:
      options.aligned = attributes.Flag("aligned");
      options.maximum = attributes.Choice("mode", {"avg", "max"});
      break;
    case BoxKind::kMultilevelRoiAlign:
      options.aligned = attributes.Flag("aligned");
      ParseSizeRule(attributes, options);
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

Shape OutputShape(const BoxOptions& options, const Operands& inputs) {
  if (inputs.mask || inputs.filters ||
      (inputs.offsets && options.kind != BoxKind::kDeformPsRoiPool)) {
    Refuse("got an input that belongs to another op");
  }
  const Shape maps = CheckPyramid(options, inputs);
  const int64_t channels = OutputChannels(options, maps[3]);
  Shape output = CheckBoxes(options, inputs, maps[0]);
  if (inputs.offsets) CheckOffsets(inputs, output, channels);
  if (output.has_rank) {
    output.sizes.insert(output.sizes.end(), {options.bins[kY], options.bins[kX], channels});
  }
  return output;
}

BoxProblem MakeProblem(const BoxOptions& options, const Operands& inputs) {
  BoxProblem problem{};
  static_cast<BoxOptions&>(problem) = options;
  problem.dtype = inputs.features[0].dtype;
  problem.images = inputs.features[0].shape[0];
  problem.channels = OutputChannels(options, inputs.features[0].shape[3]);
  for (int level = 0; level < options.levels; ++level) {
    const Tensor& map = inputs.features[level];
    problem.maps[level] = {{int(map.shape[1]), int(map.shape[2])}, map.data};
  }
  const Shape& boxes = inputs.boxes.shape;
  problem.columns = boxes[-1];
  problem.box_count = boxes.elements() / problem.columns;
  problem.index_column = problem.columns > BoxColumns(options);
  problem.rows_per_image = boxes.rank() == 3 ? boxes[1] : 0;
  problem.boxes = inputs.boxes.data;
  problem.box_indices = IntegersOf(inputs.box_indices);
  problem.boxes_per_image = IntegersOf(inputs.boxes_per_image);
  problem.box_levels = IntegersOf(inputs.levels);
  problem.real_boxes = IntegersOf(inputs.box_count);
  problem.offsets = inputs.offsets.data;
  problem.parts[kY] = inputs.offsets ? inputs.offsets.shape[-3] : 1;
  problem.parts[kX] = inputs.offsets ? inputs.offsets.shape[-2] : 1;
  problem.classes = inputs.offsets ? inputs.offsets.shape[-1] / 2 : 1;
  return problem;
}

}  // namespace tf_roiops
