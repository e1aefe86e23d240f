#include "cc/cuda/warp_sum.h"
#include "cc/overlap/cuda/box_list.h"
#include "cc/overlap/cuda/passes.h"

namespace tf_roiops::overlap::cuda {
namespace {

// Enough threads to fill a large GPU, and the fewest partners for which a thread is worth starting.
constexpr int64_t kBusyThreads = 1 << 17, kPartnersPerThread = 4;

template <class P>
struct OverlapKernel {
  static constexpr int kRegisters = RegistersFor<P>(64);
  Comparison<P> problem;
  BoxList<P> owns, others;
  P* overlaps;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t own = thread;
    const int partner = TakeDigit(own, problem.partners);
    overlaps[thread] =
        Overlap(owns, own, others, problem.FirstPartner(own) + partner, problem.over_first);
  }
};

// A group of lanes sums the slopes of one box over a part of its partners.
template <class P>
struct SlopesKernel {
  using V = Values<P, kBoxWidth>;
  static constexpr int kRegisters = RegistersFor<P>(80);
  Comparison<P> problem;
  BoxList<P> owns, others;
  int parts, lanes;
  V* sums;

  template <class Sum>
  TF_ROIOPS_DEVICE void operator()(int64_t group, int lane, Sum sum) const {
    int64_t own = group;
    const int part = TakeDigit(own, parts), first_partner = problem.FirstPartner(own);
    const P* grads = problem.grad + problem.FirstPlace(own);
    const Bounds<float> bounds = owns.bounds[own];
    V total{};
    TF_ROIOPS_NOT_UNROLLED
    for (int i = part * lanes + lane; i < problem.partners; i += parts * lanes) {
      const Bounds<float> other_bounds = others.bounds[first_partner + i];
      if (AreApart(bounds, other_bounds)) continue;
      const P grad = grads[i * problem.place_step()];
      if (grad == 0) continue;
      const Box<P> box = owns.boxes[own], other = others.boxes[first_partner + i];
      const Pose<P> pose = PoseIn(other, box);
      V slopes;
      Pair<OneLane<P>>(problem.own_is_first ? PoseIn(box, other) : pose, problem.over_first)
          .Slopes(pose, problem.own_is_first, slopes.lane);
      total.Add(grad, slopes);
    }
    sum(total, [&](const V& totals) { sums[group] = totals; });
  }
};

template <class P>
struct GradientKernel {
  using V = Values<P, kBoxWidth>;
  static constexpr int kRegisters = RegistersFor<P>(64);
  const V* sums;
  const Box<P>* boxes;
  Angles angles;
  int parts;
  P* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t own) const {
    V total{};
    for (int part = 0; part < parts; ++part) total.Add(1, sums[own * parts + part]);
    WriteGradient(boxes[own], angles, total.lane, gradient + own * kBoxWidth);
  }
};

}  // namespace

template <class P>
void Compare(const Comparison<P>& problem, P* result, const Device& device) {
  const BoxList<P> owns = ReadBoxes(problem.own_rows, problem.owns, problem.angles, device);
  const BoxList<P> others = ReadBoxes(problem.other_rows, problem.others, problem.angles, device);
  if (!problem.backward) {
    return Launch(device, int64_t{problem.owns} * problem.partners,
                  OverlapKernel<P>{problem, owns, others, result});
  }
  using V = Values<P, kBoxWidth>;
  const int64_t most_threads = Max<int64_t>(problem.partners / kPartnersPerThread, 1);
  const int lanes = LanesFor(most_threads);
  const int parts = CeilDiv(Min(most_threads, CeilDiv(kBusyThreads, problem.owns)), lanes);
  const int64_t groups = int64_t{problem.owns} * parts;
  V* sums = device.Scratch<V>(groups);
  LaunchInLanes<V>(device, groups, lanes,
                   SlopesKernel<P>{problem, owns, others, parts, lanes, sums});
  Launch(device, problem.owns, GradientKernel<P>{sums, owns.boxes, problem.angles, parts, result});
}

template void Compare(const Comparison<float>&, float*, const Device&);
template void Compare(const Comparison<double>&, double*, const Device&);

}  // namespace tf_roiops::overlap::cuda
