#include "cc/boxes/core/shapes.h"

#include <cmath>

#include "cc/boxes/core/ops.h"
#include "cc/core/checks.h"
#include "cc/core/error.h"
#include "cc/core/span.h"

namespace tf_roiops::boxes {
namespace {

// Returns the batch and the channels that the maps share, as a map's shape.
Shape CheckPyramid(const BoxOptions& options, const Operands& inputs) {
  const std::vector<Tensor> pyramid = inputs.All(kFeatures);
  if (static_cast<int>(pyramid.size()) != options.levels) {
    Refuse("features has ", pyramid.size(), " maps but spatial_scales has ", options.levels,
           " scales");
  }
  Shape shared = CheckMap(inputs[kFeatures]);
  for (const Tensor& map : pyramid) {
    CheckMap(map);
    shared = CheckShape(map, {{shared[0], kUnknown, kUnknown, shared[3]}},
                        "every map has the same batch and channels");
  }
  if (!options.pyramid || inputs[kLevels]) return shared;
  for (int level = 0; level < options.levels; ++level) {
    const float expected = std::ldexp(1.0f, std::ilogb(options.scales[0]) - level);
    if (options.scales[level] != expected) {
      Refuse("spatial_scales must be consecutive powers of two, finest first, unless levels is ",
             "given: expected ", expected, " for map ", level, ", got ", options.scales[level]);
    }
  }
  return shared;
}

// Returns the output's leading sizes: [K] or [B, N].
Shape CheckBoxes(const BoxOptions& options, const Operands& inputs, int64_t images) {
  if (inputs[kBoxIndices] && inputs[kBoxesPerImage]) {
    Refuse("give box_indices or boxes_per_image, not both");
  }
  images = CheckShape(inputs[kBoxesPerImage], {{images}}, "one per image")[0];
  const Shape& boxes = inputs[kBoxes].shape;
  const int columns = options.coordinates();
  Shape leading{{}, false};
  if (boxes.rank() == 3 && !inputs[kBoxIndices]) {
    leading =
        CheckShape(inputs[kBoxes], {{images, kUnknown, columns}}, "images, boxes, coordinates");
    leading.sizes.pop_back();
  } else if (inputs[kBoxIndices] || (inputs[kBoxesPerImage] && boxes.has_rank)) {
    leading = {{CheckShape(inputs[kBoxes], {{kUnknown, columns}},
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
  leading = CheckShape(inputs[kBoxIndices], leading, "one per box");
  if (leading.has_rank) leading = CheckShape(inputs[kLevels], leading, "one per box");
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
  if (!expected.has_rank) return;
  expected.sizes.resize(expected.rank() + 3, kUnknown);
  const Shape shape =
      CheckShape(inputs[kOffsets], expected, "per box: part rows, part columns, 2 * classes");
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

}  // namespace

Shape OutputShape(const BoxOptions& options, const Operands& inputs) {
  const Shape maps = CheckPyramid(options, inputs);
  const int64_t channels = OutputChannels(options, maps[3]);
  Shape output = CheckBoxes(options, inputs, maps[0]);
  if (inputs[kOffsets]) CheckOffsets(inputs, output, channels);
  if (output.has_rank) {
    output.sizes.insert(output.sizes.end(), {options.bins[kY], options.bins[kX], channels});
  }
  return output;
}

}  // namespace tf_roiops::boxes
