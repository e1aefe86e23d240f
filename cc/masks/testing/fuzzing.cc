#include "cc/testing/fuzzing.h"

#include "cc/masks/core/ops.h"

namespace tf_roiops::masks {
namespace {

using namespace testing;

void Draw(Drawing& draw) {
  draw.Pick("threshold", {"0.5", "0.1", "0", "-1", "1"});
  draw.Pick("convention", {"detectron2", "torchvision"});
  Sizes masks(draw.choose.Below(3));
  for (int64_t& size : masks) size = draw.Images();
  Sizes boxes = masks;
  masks.insert(masks.end(), {draw.Side(), draw.Side()});
  boxes.push_back(4);
  draw.Add(kMasks, masks);
  draw.Add(kBoxes, boxes);
  draw.Add(kCanvas, {draw.Side(), draw.choose.OneIn(2) ? 16 : draw.Side(), 0});
}

// Quarters, to land on pixel centres and edges often.
std::optional<double> Value(const Element& element) {
  if (!element.Of(kBoxes)) return std::nullopt;
  return element.Below(40) / 4 - 3 + element.index % 4 / 2 * 6;
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() { Fuzzings::Add(kFamily, {Draw, Value}); }

}  // namespace
}  // namespace tf_roiops::masks
