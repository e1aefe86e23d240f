#include "cc/testing/fuzzing.h"

#include <algorithm>

#include "cc/sampling/core/shapes.h"

namespace tf_roiops::sampling {
namespace {

using namespace testing;

void DrawGrid(Drawing& draw, int images) {
  const bool volume = draw.choose.OneIn(3);
  draw.Pick("mode", {"bilinear", "nearest", volume ? "bilinear" : "bicubic"});
  draw.Pick("padding_mode", {"zeros", "border", "reflection"});
  draw.Pick("align_corners", {"0", "1"});
  draw.Pick("coordinates", {"normalized", "pixels"});
  Sizes map{images, draw.Side(), draw.Side(), draw.Depth()}, grid{images, draw.Side(), 2 + volume};
  if (volume) map.insert(map.begin() + 1, draw.Few());
  if (draw.choose.OneIn(2)) grid.insert(grid.begin() + 1, draw.Few());
  draw.Add(draw.spec.inputs[0], map);
  draw.Add(draw.spec.inputs[1], grid);
}

void DrawAttention(Drawing& draw, int images) {
  const int levels = draw.choose.Among({2, 1, 3, 4, kMaxLevels}), heads = draw.Few();
  draw.Pick("mode", {"bilinear", "discrete"});
  Sizes counts, points{images, draw.Side(), heads};
  if (draw.choose.OneIn(2)) {
    points.insert(points.end(), {levels, draw.Few()});
  } else {
    points.push_back(0);
    while (int(counts.size()) < levels) points.back() += counts.emplace_back(draw.Few() - 1);
  }
  draw.Pick("points_per_level", {""});
  draw.Set("points_per_level", counts);
  draw.Add(draw.spec.inputs[0], {images, levels * draw.Side(), heads, draw.Depth()});
  draw.Add(kWeights, points);
  points.push_back(2);
  draw.Add(draw.spec.inputs[1], points);
  draw.Add(kLevelShapes, {levels, 2});
}

void DrawAggregate(Drawing& draw, int images) {
  const Sizes kernel = draw.Window();
  const int64_t area = kernel[0] * kernel[1], groups = draw.Few();
  const bool hollow = area % 2 && area > 1 && draw.choose.OneIn(2);
  draw.Set("remove_center", {hollow});
  draw.Pick("offset_scale", {"1", "2", "0.3", "0", "-1"});
  draw.Add(draw.spec.inputs[0], {images, draw.Side(), draw.Side(), groups * draw.Depth()});
  // The op's own shape inference says how large these must be.
  RoiopsTensor& offsets = draw.Add(draw.spec.inputs[1], Sizes(4, kUnknown));
  RoiopsTensor& weights = draw.Add(kWeights, Sizes(4, kUnknown));
  const Sizes output = draw.OutputSizes();
  for (RoiopsTensor* tensor : {&offsets, &weights}) std::copy_n(output.begin(), 3, tensor->sizes);
  weights.sizes[3] = groups * (area - hollow);
  offsets.sizes[3] = 2 * weights.sizes[3];
}

void Draw(Drawing& draw) {
  const int images = draw.Images();
  if (draw.Is("Grid")) return DrawGrid(draw, images);
  if (draw.Is("Attention")) return DrawAttention(draw, images);
  if (draw.Is("Aggregate")) return DrawAggregate(draw, images);
  const int height = draw.Side(), width = draw.Side();
  draw.Add(draw.spec.inputs[0], {images, height, width, draw.Depth()});
  draw.Add(draw.spec.inputs[1], {images, height, width, 2});
}

std::optional<double> Value(const Element& element) {
  if (element.Of(kLevelShapes)) {
    const int64_t area = element.inputs["values"].shape[1] / element.tensor.shape[0];
    const int64_t width = area % 3 == 0 ? 3 : area % 2 == 0 ? 2 : 1;
    return element.index % 2 ? width : area / width;
  }
  if (element.tensor.name == "locations") return element.Below(49) / 32 - 0.25;
  return std::nullopt;
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() { Fuzzings::Add(kFamily, {Draw, Value}); }

}  // namespace
}  // namespace tf_roiops::sampling
