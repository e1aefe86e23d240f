// Matches anchors with targets on a GPU. A thread owns an anchor, and all threads of a warp read
// the same target at once. With best_anchors, a team for each target first finds its highest IoU.
// An image with a bad count is all background.
#include "cc/cuda/team.h"
#include "cc/matching/cuda/passes.h"

namespace tf_roiops::matching::cuda {
namespace {

template <class P>
struct HighestKernel {
  static constexpr int kRegisters = RegistersFor<P>(64);
  AnchorMatching<P> problem;
  P* highest;

  TF_ROIOPS_DEVICE void operator()(int64_t index, Team team) const {
    int64_t image = index;
    const int own = TakeDigit(image, problem.targets);
    if (own >= problem.RealTargets(image)) return;
    const Rectangle<P> target = problem.Target(image, own);
    const Ranked best = team.Least(target.area > 0 ? problem.anchors : 0, [&](int anchor) {
      return Ranked{-problem.Anchor(image, anchor).IouWith(target), 0};
    });
    team.Once([&] { highest[index] = -best.value; });
  }
};

template <class P>
struct LabelKernel {
  static constexpr int kRegisters = RegistersFor<P>(64);
  AnchorMatching<P> problem;
  // Null without best_anchors.
  const P* highest;
  int32_t* result;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t image = thread;
    const int own = TakeDigit(image, problem.anchors), real = problem.RealTargets(image);
    const Rectangle<P> anchor = problem.Anchor(image, own);
    P best = 0;
    int match = 0;
    bool is_claimed = false;
    for (int index = 0; index < real; ++index) {
      const Rectangle<P> target = problem.Target(image, index);
      const P iou = target.area > 0 ? anchor.IouWith(target) : 0;
      if (iou > best) best = iou, match = index;
      is_claimed |= highest && iou > 0 && iou == highest[image * problem.targets + index];
    }
    result[thread] = problem.Label(match, best, is_claimed, real);
  }
};

}  // namespace

template <class P>
void MatchAnchors(const AnchorMatching<P>& problem, int32_t* result, const Device& device) {
  P* highest = nullptr;
  if (problem.best_anchors) {
    highest = device.Scratch<P>(problem.images * problem.targets);
    LaunchTeams(device, problem.images * problem.targets, HighestKernel<P>{problem, highest},
                problem.anchors);
  }
  Launch(device, problem.images * problem.anchors, LabelKernel<P>{problem, highest, result});
}

template void MatchAnchors(const AnchorMatching<float>&, int32_t*, const Device&);
template void MatchAnchors(const AnchorMatching<double>&, int32_t*, const Device&);

}  // namespace tf_roiops::matching::cuda
