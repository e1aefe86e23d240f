// Matching makes the whole table of pairs first. Assignment has no simpler kernel than the real
// one.
#include "cc/cuda/launch.h"
#include "cc/matching/cuda/passes.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::matching::cuda {
namespace {

void MatchByTable(const AnchorMatching<float>& problem, int32_t* result, const Device& device) {
  const int64_t anchors = problem.anchors, rows = problem.images * problem.targets;
  float *table = device.Scratch<float>(rows * anchors), *highest = device.Scratch<float>(rows);
  Launch(device, rows * anchors, [&](int64_t pair) {
    const int64_t row = pair / anchors, image = row / problem.targets;
    const Rectangle<float> target = problem.Target(image, row % problem.targets);
    table[pair] = target.area > 0 ? problem.Anchor(image, pair % anchors).IouWith(target) : 0;
  });
  Launch(device, rows, [&](int64_t row) {
    highest[row] = 0;
    for (int i = 0; i < anchors; ++i) highest[row] = Max(highest[row], table[row * anchors + i]);
  });
  Launch(device, problem.images * anchors, [&](int64_t thread) {
    const int64_t image = thread / anchors, first = image * problem.targets;
    float best = 0;
    int match = 0;
    bool is_claimed = false;
    for (int i = 0; i < problem.RealTargets(image); ++i) {
      const float iou = table[(first + i) * anchors + thread % anchors];
      if (iou > best) best = iou, match = i;
      is_claimed |= problem.best_anchors && iou > 0 && iou == highest[first + i];
    }
    result[thread] = problem.Label(match, best, is_claimed, problem.RealTargets(image));
  });
}

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool) {
  const Tensor& result = results[kMatches];
  if (inputs[kCosts]) return Assign<float>({op, inputs, result}, result.as<int32_t>(), device);
  MatchByTable({op, inputs, result}, result.as<int32_t>(), device);
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::matching::cuda
