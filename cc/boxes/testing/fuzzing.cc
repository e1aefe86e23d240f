#include "cc/testing/fuzzing.h"

#include "cc/boxes/core/problem.h"

namespace tf_roiops::boxes {
namespace {

using namespace testing;

// Returns the sizes that arguments with a value for each box start with.
Sizes DrawBoxes(Drawing& draw, int images) {
  enum { kIndexColumn, kIndices, kCounts, kBatched, kPadded, kAlone };
  const int layout = draw.choose.Below(6);
  const int count = draw.choose.OneIn(8) ? draw.choose.Below(100) : 1 + draw.choose.Below(4);
  const Sizes per_box =
      layout == kBatched || layout == kPadded ? Sizes{images, count} : Sizes{count};
  Sizes sizes = per_box;
  sizes.push_back(4 + draw.Is("Rotated") + (layout == kIndexColumn));
  draw.Add(kBoxes, sizes);
  if (layout == kIndices) draw.Add(kBoxIndices, per_box);
  if (layout == kCounts || layout == kPadded) draw.Add(kBoxesPerImage, {images});
  return per_box;
}

void Draw(Drawing& draw) {
  const int images = draw.Images();
  const Sizes bins{draw.Few(), draw.Few()};
  const Sizes cells = draw.Is("PsRoiAlign") ? bins
                      : draw.Is("Ps")       ? Sizes{draw.Few(), draw.Few()}
                                            : Sizes{1, 1};
  const auto ratio = [&] { return draw.choose.Among({2, 0, 1, 3, 0, 4, -1, 17}); };
  draw.Set("output_size", bins);
  draw.Set("group_size", cells);
  draw.Set("sampling_ratio", {ratio(), ratio()});
  draw.Pick("spatial_scale", {"1", "1", "0.5", "0.3", "2", "0.0625", "1048576", "0.000001"});
  draw.Pick("aligned", {"1", "0"});
  draw.Pick("box_gradients", {"1", "1", "1", "0"});
  draw.Pick("mode", {"avg", "max"});
  draw.Pick("clockwise", {"0", "1"});
  draw.Pick("angle_unit", {"radians", "degrees"});
  draw.Pick("convention", {"mxnet", "torchvision"});
  draw.Pick("offset_scale", {"0.1", "1", "0", "-0.5"});
  draw.Pick("canonical_size", {"4", "1", "224"});
  draw.Set("canonical_level", {draw.choose.Below(4)});

  const int classes = draw.Is("Deform") ? 1 + draw.choose.Below(3) : 1;
  const int64_t channels = classes * draw.Depth() * cells[0] * cells[1];
  const int levels = draw.Is("Multilevel") ? draw.choose.Among({2, 1, 3, 4, kMaxLevels}) : 1;
  for (int level = 0; level < levels; ++level) {
    draw.Add(kFeatures, {images, draw.Side(), draw.Side(), channels});
    draw.Set("spatial_scales", {1 << (levels - 1 - level)});
  }
  Sizes per_box = DrawBoxes(draw, images);
  if (draw.Is("Multilevel") && draw.choose.OneIn(2)) draw.Add(kLevels, per_box);
  if (draw.Is("Deform") && !draw.choose.OneIn(4)) {
    per_box.insert(per_box.end(), {draw.Few(), draw.Few(), 2 * classes});
    draw.Add(kOffsets, per_box);
  }
}

std::optional<double> Value(const Element& element) {
  const Shape &map = element.inputs[kFeatures].shape, &shape = element.tensor.shape;
  const int64_t count = element.inputs[kBoxes].shape[-2];
  const auto image = [&] { return element.Below(8) && map[0] ? element.Below(map[0]) : -1; };
  const BoxOptions& options = element.op.options<BoxOptions>();
  if (element.Of(kBoxIndices)) return image();
  if (element.Of(kLevels)) return element.Below(options.levels);
  if (element.Of(kRealCount)) return element.Below(count + 1);
  if (element.Of(kBoxesPerImage)) return (count + element.index) / shape.elements();
  if (!element.Of(kBoxes)) return std::nullopt;
  if (shape[-1] > options.coordinates() && element.index % shape[-1] == 0) return image();
  // Quarters, to land on pixel centres and edges often.
  return element.Below(4 * map[1 + element.random() % 2] + 16) / 4 - 2;
}

int Samples(const Op& op) {
  const int* samples = op.options<BoxOptions>().samples;
  return Max(samples[kY], 2) * Max(samples[kX], 2);
}

// Rounding may pick another of two equal maxima, and derivatives then use other pixels.
bool MayTie(const Op& op) {
  const BoxOptions& options = op.options<BoxOptions>();
  return (op.is_gradient() || op.is_tangent()) && options.kind == BoxKind::kRoiAlign &&
         options.maximum;
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() {
  Fuzzings::Add(kFamily, {Draw, Value, Samples, MayTie});
}

}  // namespace
}  // namespace tf_roiops::boxes
