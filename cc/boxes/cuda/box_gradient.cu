// The gradient of the boxes' coordinates: first each row of bins' share, then each box's sum.
#include "cc/boxes/core/box_slopes.h"
#include "cc/boxes/cuda/thread.h"
#include "cc/cuda/warp_sum.h"

namespace tf_roiops::boxes::cuda {
namespace {

// A warp owns a row of bins. `lanes` of its threads share out a bin's channels.
template <class T>
struct RowSlopesKernel : BoxKernel<T> {
  using P = PrecisionOf<T>;
  using Slopes = Values<P, kBoxSlopes>;
  static constexpr int kRegisters = RegistersFor<P>(128);
  int lanes;
  P* slopes;

  TF_ROIOPS_DEVICE void operator()(int64_t row, int lane, LaneSum<Slopes> sum) const {
    const BoxProblem& call = this->problem;
    int64_t index = row;
    const int i = TakeDigit(index, call.bins[kY]);
    const Box<P> box = this->boxes[index];
    Slopes partial{};
    for (int j = lane / lanes; j < call.bins[kX] && box.good(); j += kWarp / lanes) {
      const MovingBin<P> bin(call, box, i, j);
      const T* upstream = this->grad + call.BinStart(index, i, j);
      if (call.maximum) {
        AddWinners(box, bin, upstream, lane % lanes, partial);
      } else {
        AddAverage(box, bin, upstream, lane % lanes, partial);
      }
    }
    sum(partial, [&](const Slopes& totals) {
      TF_ROIOPS_UNROLLED
      for (int n = 0; n < kBoxSlopes; ++n) slopes[row * kBoxSlopes + n] = totals.lane[n];
    });
  }

  TF_ROIOPS_DEVICE P Read(const Box<P>& box, const MovingSample<P>& sample, int corner,
                          int channel) const {
    const Plane plane = this->PlaneOf(box, {}, channel);
    return Widen(
        this->FeaturesOf(box)[plane.At(sample.y.pixel[corner / 2], sample.x.pixel[corner % 2])]);
  }

  TF_ROIOPS_DEVICE void AddAverage(const Box<P>& box, const MovingBin<P>& bin, const T* upstream,
                                   int first, Slopes& sums) const {
    const Span ys = bin.Samples(kY, false), xs = bin.Samples(kX, false);
    for (int p = ys.begin; p < ys.end; ++p) {
      for (int q = xs.begin; q < xs.end; ++q) {
        const MovingSample<P> sample = bin.At(p, q);
        if (!sample.on_map) continue;
        P dots[4] = {};
        TF_ROIOPS_NOT_UNROLLED
        for (int c = first; c < this->problem.channels; c += lanes) {
          const P share = Widen(upstream[c]) * bin.weight();
          TF_ROIOPS_UNROLLED
          for (int corner = 0; corner < 4; ++corner) {
            dots[corner] = std::fma(share, Read(box, sample, corner, c), dots[corner]);
          }
        }
        bin.AddSlopes(sample, dots, sums.lane);
      }
    }
  }

  TF_ROIOPS_DEVICE void AddWinners(const Box<P>& box, const MovingBin<P>& bin, const T* upstream,
                                   int first, Slopes& sums) const {
    const Span ys = bin.Samples(kY, true), xs = bin.Samples(kX, true);
    for (int c = first; c < this->problem.channels && !ys.empty() && !xs.empty(); c += lanes) {
      P best = -INFINITY;
      int best_p = ys.begin, best_q = xs.begin;
      for (int p = ys.begin; p < ys.end; ++p) {
        for (int q = xs.begin; q < xs.end; ++q) {
          const MovingSample<P> sample = bin.At(p, q, true);
          P value = 0;
          TF_ROIOPS_UNROLLED
          for (int corner = 0; corner < 4; ++corner) {
            if (sample.on_map)
              value = std::fma(sample.Weight(corner), Read(box, sample, corner, c), value);
          }
          if (value <= best || best != best) continue;
          best = value, best_p = p, best_q = q;
        }
      }
      const MovingSample<P> winner = bin.At(best_p, best_q);
      if (!winner.on_map) continue;
      P dots[4];
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < 4; ++corner) {
        dots[corner] = Widen(upstream[c]) * Read(box, winner, corner, c);
      }
      bin.AddSlopes(winner, dots, sums.lane);
    }
  }
};

// A thread owns a box.
template <class T>
struct AddRowsKernel : BoxKernel<T> {
  using P = PrecisionOf<T>;
  const P* slopes;
  P* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t index) const {
    const int rows = this->problem.bins[kY];
    P totals[kBoxSlopes] = {};
    for (int64_t row = index * rows; row < (index + 1) * rows; ++row) {
      TF_ROIOPS_UNROLLED
      for (int n = 0; n < kBoxSlopes; ++n) totals[n] += slopes[row * kBoxSlopes + n];
    }
    WriteBoxGradient(this->problem, this->boxes[index], int(index), totals, gradient);
  }
};

}  // namespace

void BoxGradient(const BoxCall& call, void* gradient) {
  const BoxProblem& problem = call.problem;
  WithElement(problem.dtype, [&](auto element) {
    using T = decltype(element);
    using P = PrecisionOf<T>;
    const BoxKernel<T> base(call);
    const int64_t rows = int64_t{problem.padded_count} * problem.bins[kY];
    P* slopes = call.device.Scratch<P>(rows * kBoxSlopes);
    LaunchInLanes<Values<P, kBoxSlopes>>(
        call.device, rows, kWarp, RowSlopesKernel<T>{base, LanesFor(problem.channels), slopes});
    Launch(call.device, problem.padded_count,
           AddRowsKernel<T>{base, slopes, static_cast<P*>(gradient)});
  });
}

}  // namespace tf_roiops::boxes::cuda
