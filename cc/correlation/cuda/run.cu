// Both kernels take a block of pixels that lie a dilation apart in one row, and load each partner
// once for all of them. Every result has one owner, so there are no atomics and no scratch.
#include "cc/correlation/core/problem.h"
#include "cc/cuda/run.h"
#include "cc/cuda/warp_sum.h"

namespace tf_roiops::correlation::cuda {
namespace {

using namespace tf_roiops::cuda;

// Twelve sums come from ten loads. Windows of 3, 9, 21 or 48 columns leave no step unused.
constexpr int kPixels = 4, kSteps = 3;
// The packs of channels that repay a lane's share of the sum across lanes.
constexpr int kPacksPerLane = 8;

// A group of lanes owns kSteps adjacent outputs of each pixel of a block, and shares the channels.
template <class A>
struct CorrelateKernel {
  using T = typename A::T;
  using P = typename A::P;
  using V = typename A::V;
  using Sums = Values<P, kPixels * kSteps>;
  static constexpr int kRegisters = RegistersFor<P>(80);
  Problem problem;
  const T *firsts, *seconds;
  P scale;
  int lanes;
  T* output;

  template <class Sum>
  TF_ROIOPS_DEVICE void operator()(int64_t number, int lane, Sum sum) const {
    const Search &y = problem.y, &x = problem.x;
    const int j = TakeDigit(number, (x.steps + kSteps - 1) / kSteps) * kSteps;
    const int i = TakeDigit(number, y.steps), group = TakeDigit(number, problem.groups);
    const Search::Block block = x.BlockAt(TakeDigit(number, x.Blocks(kPixels)), kPixels);
    const int row = TakeDigit(number, y.size), partner_row = y.Partner(row, i);
    const int64_t pixel = problem.Pixel(number, row, block.first);
    // Counted from step j of the block's first pixel.
    Span on_map{0, 0};
    if (block.count && y.OnMap(partner_row)) {
      const Span shared = x.SharedPartners(block);
      on_map = Span{shared.begin - j, shared.end - j}.Within({0, kPixels + kSteps - 1});
    }

    const int64_t stride = int64_t{x.dilation} * problem.channels();
    const int64_t own = pixel * problem.channels() + group * problem.depth;
    const int64_t other =
        problem.Pixel(number, partner_row, x.Partner(block.first, j)) * problem.channels() +
        group * problem.depth;
    Sums sums{};
    TF_ROIOPS_NOT_UNROLLED
    for (int channel = lane * A::N; channel < problem.depth && !on_map.empty();
         channel += lanes * A::N) {
      V pixels[kPixels];
      TF_ROIOPS_UNROLLED
      for (int s = 0; s < kPixels + kSteps - 1; ++s) {
        if (s < kPixels)
          pixels[s] = s < block.count ? V::Load(firsts + (own + s * stride + channel)) : V{};
        if (!on_map.Contains(s)) continue;
        const V partner = V::Load(seconds + (other + s * stride + channel));
        TF_ROIOPS_UNROLLED
        for (int step = 0; step < kSteps; ++step) {
          if (s - step < 0 || s - step >= kPixels) continue;
          P& total = sums.lane[(s - step) * kSteps + step];
          total = pixels[s - step].Dot(partner, total);
        }
      }
    }

    const int64_t first = pixel * problem.outputs() + group * problem.window() + i * x.steps + j;
    sum(sums, [&](const Sums& totals) {
      TF_ROIOPS_UNROLLED
      for (int place = 0; place < kPixels * kSteps; ++place) {
        const int p = place / kSteps, step = place % kSteps;
        if (p >= block.count || j + step >= x.steps) continue;
        Narrow(totals.lane[place] * scale,
               output[first + int64_t{p} * x.dilation * problem.outputs() + step]);
      }
    });
  }
};

// A thread owns one pack of channels of each pixel of a block.
template <class A>
struct GradientKernel {
  using T = typename A::T;
  using P = typename A::P;
  using V = typename A::V;
  static constexpr int kRegisters = RegistersFor<P>(80);
  GradientProblem problem;
  P scale;
  T* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t number) const {
    const Search &y = problem.y, &x = problem.x;
    const int channels = problem.channels(), channel = TakeDigit(number, channels / A::N) * A::N;
    const Search::Block block = x.BlockAt(TakeDigit(number, x.Blocks(kPixels)), kPixels);
    if (!block.count) return;
    const int row = TakeDigit(number, y.size);
    const int64_t pixel = problem.Pixel(number, row, block.first);
    const int64_t stride = int64_t{x.dilation} * channels;
    const Span rows = y.StepsOnMap(row), on_map = x.SharedPartners(block);
    V sums[kPixels] = {};
    TF_ROIOPS_NOT_UNROLLED
    for (int i = rows.begin; i < rows.end; ++i) {
      int64_t partner =
          problem.Pixel(number, y.Partner(row, i), x.Partner(block.first, on_map.begin)) *
              channels +
          channel;
      int64_t weight = problem.WeightAt(pixel, i) + channel / problem.depth * problem.window() +
                       on_map.begin * problem.per_step[kX];
      TF_ROIOPS_NOT_UNROLLED
      for (int s = on_map.begin; s < on_map.end;
           ++s, partner += stride, weight += problem.per_step[kX]) {
        const V values = V::Load(static_cast<const T*>(problem.partners) + partner);
        TF_ROIOPS_UNROLLED
        for (int p = 0; p < kPixels; ++p) {
          if (p >= block.count || s < p || s - p >= x.steps) continue;
          sums[p].Add(Widen(static_cast<const T*>(problem.grad)[weight + p * problem.per_pixel()]),
                      values);
        }
      }
    }
    TF_ROIOPS_UNROLLED
    for (int p = 0; p < kPixels; ++p) {
      TF_ROIOPS_UNROLLED
      for (P& value : sums[p].lane) value *= scale;
      if (p < block.count) sums[p].Store(gradient + pixel * channels + p * stride + channel);
    }
  }
};

template <class A>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const Device& device) {
  using T = typename A::T;
  const Problem problem(op, inputs);
  const typename A::P scale = problem.scale;
  const int64_t blocks = int64_t{problem.images} * problem.y.size * problem.x.Blocks(kPixels);
  if (op.is_gradient()) {
    for (const Tensor& gradient : results.tensors) {
      Launch(device, blocks * (problem.channels() / A::N),
             GradientKernel<A>{{op, inputs, gradient.name}, scale, gradient.as<T>()});
    }
    return;
  }
  const int lanes = LanesFor(problem.depth / A::N / kPacksPerLane);
  LaunchInLanes<typename CorrelateKernel<A>::Sums>(
      device, blocks * problem.groups * problem.y.steps * CeilDiv(problem.x.steps, kSteps), lanes,
      CorrelateKernel<A>{problem, inputs[kFeatures1].as<T>(), inputs[kFeatures2].as<T>(), scale,
                         lanes, results[kOutput].as<T>()});
}

void RunKernels(const Op& op, const Operands& inputs, const Operands& results,
                const Device& device) {
  WithAccess(inputs.dtype(), Problem(op, inputs).depth, AddressBits(op, inputs, results),
             [&](auto access) { RunAs<decltype(access)>(op, inputs, results, device); });
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() { Families::Add(kFamily, RunKernels); }

}  // namespace
}  // namespace tf_roiops::correlation::cuda
