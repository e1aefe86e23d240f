#include <optional>

#include "cc/cuda/atomic_scatter.h"
#include "cc/cuda/warp_sum.h"
#include "cc/sampling/cuda/call.h"

namespace tf_roiops::sampling::cuda {
namespace {

// The backward pass on a GPU. A group of lanes owns a sample, and shares out its channels. For each
// channel and corner, a lane adds weight * gradient to the map's sums atomically, and adds gradient
// * pixel to the corner's dot product. The dots times the weights' slopes, summed over the lanes,
// give the position's gradient. ../cpu/wide.h has the same arithmetic with numbers.
//
// Any of the three results may be null. Neighbouring lanes take neighbouring channels, so that
// their atomics are adjacent.
template <class T, class Sampling>
struct BackwardKernel {
  using P = PrecisionOf<T>;
  using S = typename Sampling::S;
  // The slope along each axis, then the sample's value.
  using Slopes = Values<P, S::kAxes + 1>;
  static constexpr int kRegisters = RegistersFor<P>(S::kCorners > 8   ? 168
                                                    : S::kCorners > 4 ? 128
                                                                      : 72);
  Sampling sampler;
  int lanes;
  const T* grad;
  P *map_sums, *positions, *weights;

  TF_ROIOPS_DEVICE void operator()(int64_t number, int lane, LaneSum<Slopes> sum) const {
    const int depth = sampler.problem.depth;
    int64_t rest = number;
    const int point = sampler.problem.points > 1 ? TakeDigit(rest, sampler.problem.points) : 0;
    const auto row = sampler.RowAt(rest);
    const auto sample = sampler.SampleOf(row, point);
    P dots[S::kCorners] = {};
    TF_ROIOPS_NOT_UNROLLED
    for (int channel = lane; channel < depth; channel += lanes) {
      const P upstream = Widen(grad[rest * depth + channel]);
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < S::kCorners; ++corner) {
        const int pixel = sample.Pixel(corner);
        if (pixel < 0) continue;
        const int64_t at = sampler.Cell(row, pixel) * depth + channel;
        if (positions || weights) {
          dots[corner] = std::fma(upstream, Widen(sampler.map()[at]), dots[corner]);
        }
        const P weight = sample.stencil.Weight(corner) * sample.weight;
        if (map_sums && weight != 0) AddAtomically(map_sums + at, weight * upstream);
      }
    }
    Slopes slopes{};
    TF_ROIOPS_UNROLLED
    for (int by = 0; by <= S::kAxes; ++by) {
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < S::kCorners; ++corner) {
        slopes.lane[by] =
            std::fma(sample.stencil.Weight(corner, by), dots[corner], slopes.lane[by]);
      }
    }
    sum(slopes, [&, factor = sample.weight](const Slopes& totals) {
      const bool flat = sampler.problem.rule.reads_one_pixel();
      TF_ROIOPS_UNROLLED
      for (int by = 0; by < S::kAxes; ++by) {
        if (positions) positions[number * S::kAxes + by] = flat ? 0 : totals.lane[by] * factor;
      }
      if (weights) weights[number] = totals.lane[S::kAxes];
    });
  }
};

}  // namespace

void Backward(const Call& call, const Tensor& map, const Tensor& positions, const Tensor& weights) {
  const Problem& problem = call.problem;
  std::optional<AtomicSums> sums;
  if (map) sums.emplace(call.device, std::vector{map});
  // Eight lanes read a whole sector. More are used only if each still gets eight channels, as every
  // lane works out the sample's geometry again.
  const int lanes = LanesFor(Max(problem.depth > 4 ? 8 : 1, problem.depth / 8));
  WithElement(problem.dtype, [&](auto element) {
    using T = decltype(element);
    using P = PrecisionOf<T>;
    WithSampler<T>(call, [&](auto sampler) {
      using Kernel = BackwardKernel<T, decltype(sampler)>;
      LaunchInLanes<typename Kernel::Slopes>(
          call.device, problem.images * problem.queries * problem.groups * problem.points, lanes,
          Kernel{sampler, lanes, static_cast<const T*>(call.grad),
                 sums ? static_cast<P*>((*sums)[0]) : nullptr, positions.as<P>(), weights.as<P>()});
    });
  });
  if (sums) sums->Finish();
}

}  // namespace tf_roiops::sampling::cuda
