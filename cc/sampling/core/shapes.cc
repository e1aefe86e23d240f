#include "cc/sampling/core/shapes.h"

#include "cc/core/checks.h"
#include "cc/core/error.h"

namespace tf_roiops::sampling {
namespace {

// With at most this many channels, the size of a pixel in bytes fits in 32 bits.
constexpr int64_t kMaxChannels = 1 << 28;

Shape Unknown(int rank) { return {std::vector<int64_t>(rank, kUnknown)}; }

// For a map whose pixels lie along the `axes` after its batch.
void CheckLimits(const Tensor& map, const Shape& shape, int axes) {
  int64_t pixels = 1, longest = shape[0], channels = 1;
  for (int axis = 1; axis < shape.rank(); ++axis) {
    int64_t& product = axis <= axes ? pixels : channels;
    product = Product(product, Max<int64_t>(shape[axis], 1));
    if (axes > 1 && axis <= axes) longest = Max(longest, shape[axis]);
  }
  if (longest > kMaxSide || pixels >= kMaxCount || channels > kMaxChannels) {
    Refuse(map.name, " may have a batch and sides of at most ", kMaxSide, ", at most ",
           kMaxChannels, " channels and fewer than ", kMaxCount, " pixels in an image, got ",
           shape);
  }
}

Shape OfGrid(const Options& options, const Tensor& map, const Tensor& grid) {
  const Shape& features = map.shape;
  if (features.has_rank && features.rank() != 4 && features.rank() != 5) {
    Refuse(
        "features must have shape [batch, height, width, channels], or [batch, depth, height, "
        "width, channels], got ",
        features);
  }
  if (features.has_rank) CheckLimits(map, features, features.rank() - 2);
  if (grid.shape.has_rank && grid.shape.rank() < 3) {
    Refuse(
        "grid must have rank 3 or more: a batch, one or more axes of points, and their "
        "coordinates, got ",
        grid.shape);
  }
  const int64_t axes = features.has_rank ? features.rank() - 2 : grid.shape[-1];
  if (Differ(grid.shape[-1], axes) || (Known(axes) && axes != 2 && axes != 3)) {
    Refuse(
        "grid must end in 2 coordinates (x, y) for features of rank 4, or in 3 (x, y, z) for "
        "rank 5, got ",
        grid.shape, " for features ", features);
  }
  if (axes == 3 && options.rule.interpolation == Interpolation::kCubic) {
    Refuse("mode \"bicubic\" is for images only, got features ", features, ". Use \"bilinear\"");
  }
  if (Differ(grid.shape[0], features[0])) {
    Refuse("grid must have the batch of features ", features, ", got ", grid.shape,
           ". Repeat it with tf.broadcast_to");
  }
  Shape output = grid.shape;
  if (!output.has_rank) return output;
  output.sizes.front() = Max(output[0], features[0]);
  output.sizes.back() = features[-1];
  return output;
}

Shape OfFlow(const Tensor& map, const Tensor& flow) {
  const Shape image = CheckMap(map);
  CheckLimits(map, image, 2);
  Shape output = CheckShape(flow, {{image[0], image[1], image[2], 2}},
                            "the image's batch, height and width, and (y, x)");
  output.sizes[3] = image[3];
  return output;
}

Shape OfAttention(const Options& options, const Tensor& map, const Tensor& locations,
                  const Operands& inputs) {
  const Shape values = CheckShape(map, Unknown(4), "batch, pixels of all levels, heads, depth");
  CheckLimits(map, values, 1);
  const int64_t levels =
      options.levels
          ? CheckShape(inputs[kLevelShapes], {{options.levels, 2}},
                       "a height and width for each count in points_per_level")[0]
          : CheckShape(inputs[kLevelShapes], {{kUnknown, 2}}, "levels, and (height, width)")[0];
  Shape shape =
      options.levels
          ? CheckShape(locations,
                       {{values[0], kUnknown, values[2], options.level_ends[levels - 1], 2}},
                       "batch, queries, heads, the sum of points_per_level, and (x, y)")
          : CheckShape(locations, {{values[0], kUnknown, values[2], levels, kUnknown, 2}},
                       "batch, queries, heads, the levels of level_shapes, points, and (x, y)");
  shape.sizes.pop_back();
  shape = CheckShape(inputs[kWeights], shape, "that of locations without the last axis");
  if ((!options.levels && shape[3] > kMaxLevels) ||
      Product(shape[3], options.levels ? 1 : shape[4]) > kMaxPoints) {
    Refuse("locations may have at most ", kMaxLevels, " levels, and ", kMaxPoints,
           " points for a head, got ", locations.shape);
  }
  return {{shape[0], shape[1], Product(shape[2], values[3])}};
}

Shape OfAggregate(const Options& options, const Tensor& map, const Tensor& offsets,
                  const Tensor& weights) {
  const Shape features = CheckMap(map);
  CheckLimits(map, features, 2);
  const Window& window = options.window;
  Shape shape = CheckShape(weights,
                           {{features[0], Pad(window, kY, features[1], window.kernel[kY]).outputs,
                             Pad(window, kX, features[2], window.kernel[kX]).outputs, kUnknown}},
                           "batch, output height, output width, groups * taps");
  const int64_t samples = shape[3];
  if (Known(samples) && (!samples || samples % options.taps() || samples > kMaxCount)) {
    Refuse("weights must have a channel for each of the kernel's ", options.taps(),
           " taps in each group, got ", samples);
  }
  if (Known(samples) && Known(features[3]) && features[3] % (samples / options.taps())) {
    Refuse("features has ", features[3], " channels, which is not a multiple of the ",
           samples / options.taps(), " groups of weights");
  }
  shape.sizes[3] = Product(samples, 2);
  shape = CheckShape(offsets, shape, "that of weights with twice the channels");
  shape.sizes[3] = features[3];
  return shape;
}

}  // namespace

Shape OutputShape(const Op& op, const Operands& inputs) {
  const Options& options = op.options<Options>();
  const Tensor &map = MapIn(op, inputs), &positions = PositionsIn(op, inputs);
  if (options.kind == Kind::kGrid) return OfGrid(options, map, positions);
  if (options.kind == Kind::kFlow) return OfFlow(map, positions);
  if (options.kind == Kind::kAttention) return OfAttention(options, map, positions, inputs);
  return OfAggregate(options, map, positions, inputs[kWeights]);
}

}  // namespace tf_roiops::sampling
