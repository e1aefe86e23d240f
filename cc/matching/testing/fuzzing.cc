#include "cc/testing/fuzzing.h"

#include "cc/matching/core/assignment.h"

namespace tf_roiops::matching {
namespace {

using namespace testing;

void DrawAssignment(Drawing& draw) {
  draw.Pick("maximize", {"0", "1"});
  Sizes problems(draw.choose.Below(3));
  for (int64_t& size : problems) size = draw.Images();
  Sizes costs = problems;
  costs.insert(costs.end(), {draw.Side(), Min(draw.Side(), 70)});
  draw.Add(kCosts, costs);
  for (const Operand& counts : {kRowCounts, kColumnCounts}) {
    if (draw.choose.OneIn(2)) draw.Add(counts, problems);
  }
}

void Draw(Drawing& draw) {
  if (draw.Is("Assignment")) return DrawAssignment(draw);
  draw.Pick("positive_iou", {"0.5", "0.3", "1"});
  draw.Pick("negative_iou", {"0.3", "0.1", "0"});
  draw.Pick("best_anchors", {"0", "1"});
  const int images = draw.Images();
  bool has_batch = false;
  for (const Operand& boxes : {kAnchors, kTargets}) {
    const bool own = draw.choose.OneIn(2);
    draw.Add(boxes, own ? Sizes{images, draw.Side(), 4} : Sizes{draw.Side(), 4});
    has_batch |= own;
  }
  if (draw.choose.OneIn(2)) draw.Add(kTargetCounts, has_batch ? Sizes{images} : Sizes{});
}

// Few values, so that costs and overlaps tie.
std::optional<double> Value(const Element& element) {
  if (element.Of(kRowCounts)) return element.Below(element.inputs[kCosts].shape[-2] + 1);
  if (element.Of(kColumnCounts)) return element.Below(element.inputs[kCosts].shape[-1] + 1);
  if (element.Of(kTargetCounts)) return element.Below(element.inputs[kTargets].shape[-2] + 1);
  if (!element.Of(kCosts)) return element.Below(8) + element.index % 4 / 2 * 5;
  const double forbidden = element.op.options<Goal>().maximize ? -INFINITY : INFINITY;
  return element.tensor.shape[-1] % 2 && element.Below(3) ? forbidden : element.Below(9) / 3 - 1;
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() { Fuzzings::Add(kFamily, {Draw, Value}); }

}  // namespace
}  // namespace tf_roiops::matching
