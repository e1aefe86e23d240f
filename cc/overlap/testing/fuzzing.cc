#include "cc/testing/fuzzing.h"

#include "cc/overlap/core/problem.h"

namespace tf_roiops::overlap {
namespace {

using namespace testing;

Sizes Joined(Sizes sizes, const Sizes& more) {
  sizes.insert(sizes.end(), more.begin(), more.end());
  return sizes;
}

void Draw(Drawing& draw) {
  draw.Pick("clockwise", {"0", "1"});
  draw.Pick("angle_unit", {"radians", "degrees"});
  Sizes sets(draw.choose.Below(3));
  for (int64_t& size : sets) size = draw.Images();
  const Sizes boxes = Joined(sets, {draw.Side()});
  if (draw.Is("Iou")) {
    const bool pairwise = !draw.choose.OneIn(3);
    draw.Set("pairwise", {pairwise});
    draw.Pick("mode", {"iou", "iof"});
    draw.Add(kBoxes1, Joined(boxes, {kBoxWidth}));
    draw.Add(kBoxes2, Joined(sets, {pairwise ? draw.Side() : boxes.back(), kBoxWidth}));
    return;
  }
  draw.Set(draw.Is("Select") ? "max_detections" : "max_output_size", {draw.Side()});
  draw.Pick("iou_threshold", {"0.5", "0.1", "0", "1", "0.9"});
  if (draw.Is("Select")) {
    const int classes = draw.choose.OneIn(16) ? 0 : draw.Few(), columns = 4 + draw.choose.Below(2);
    draw.Pick("class_agnostic", {"0", "1"});
    draw.Add(kBoxes,
             Joined(boxes, draw.choose.OneIn(2) ? Sizes{classes, columns} : Sizes{columns}));
    draw.Add(kScores, Joined(boxes, {classes}));
  } else {
    draw.Add(kBoxes, Joined(boxes, {4 + draw.Is("Rotated")}));
    draw.Add(kScores, boxes);
    if (draw.choose.OneIn(2)) draw.Add(kClasses, boxes);
  }
  if (draw.choose.OneIn(2)) draw.Add(kScoreThreshold, {});
}

// Few values, so that edges coincide.
std::optional<double> Value(const Element& element) {
  if (element.Of(kClasses)) return element.Below(3);
  if (!element.Of(kBoxes) && !element.Of(kBoxes1) && !element.Of(kBoxes2)) return std::nullopt;
  if (element.tensor.shape[-1] == 4) return element.Below(16) / 2 + element.index % 4 / 2 * 6;
  constexpr double kAngles[] = {0, 0, 90, M_PI / 2, 1e-7, 0.5, -2, 45};
  return element.index % kBoxWidth == 4 ? kAngles[int(element.Below(8))] : element.Below(16) / 2;
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() { Fuzzings::Add(kFamily, {Draw, Value}); }

}  // namespace
}  // namespace tf_roiops::overlap
