// The gradient of the boxes' coordinates. A task owns whole boxes, and visits every sample.
//
// Take the example of average.cc. The first sample of bin (0, 0) lies at (1.5, 1.5), an eighth of
// the way along the box on each axis.
//
// 1. `dot_widened` dots the bin's gradient with the sample's four pixels. Say that gives 1, 3, 5
//    and 11. Moving the sample along x then has a slope of 0.5 * (3 - 1) + 0.5 * (11 - 5) = 4.
// 2. The sample moves as far as the box's start does, and an eighth as far as its width grows. So
//    MovingBin::AddSlopes adds 4 to the slope of the start, and 0.5 to that of the width. The bin
//    averages four samples, so in the end these count as 1 and 0.125.
// 3. WriteBoxGradient turns the totals into gradients of the corners. From our sample, x1 gets 1 -
//    0.125 and x2 gets 0.125, each times the spatial scale.
//
// For a maximum, a sample counts only in the channels where it wins.
#include <algorithm>
#include <deque>

#include "cc/boxes/core/box_slopes.h"
#include "cc/boxes/cpu/passes.h"
#include "cc/cpu/padded_rows.h"

namespace tf_roiops::boxes::cpu {
namespace {

// One for each worker.
template <class P>
class SlopeFinder {
 public:
  void AddBin(const BoxCall<P>& call, const PaddedRows& map, const void* grad, int index, int i,
              int j, double* totals) {
    const BoxProblem& problem = call.problem;
    const Box<P>& box = call.boxes[index];
    const MovingBin<P> bin(problem, box, i, j);
    channels_ = problem.channels;
    width_ = problem.maps[box.level].size[kX];
    map_ = &map;
    image_start_ = problem.ImageStart(box.level, box.image);
    const int64_t length = PaddedDepth(channels_);
    P* upstream = rows_.Reserve(5 * length);
    std::fill_n(upstream_, 4, reinterpret_cast<intptr_t>(upstream));
    call.kernels.convert.widen(call.InOutput(grad, problem.BinStart(index, i, j)), upstream,
                               {1, channels_, 0, 0});
    P* spare = upstream + length;
    if (problem.maximum) FindWinners(call.kernels.taps, bin, spare, spare + length);
    const Span ys = bin.Samples(kY, problem.maximum), xs = bin.Samples(kX, problem.maximum);
    int64_t number = 0;
    for (int p = ys.begin; p < ys.end; ++p) {
      P slopes[kBoxSlopes] = {};
      for (int q = xs.begin; q < xs.end; ++q, ++number) {
        const MovingSample<P> sample = bin.At(p, q);
        if (!sample.on_map) continue;
        P dots[4];
        if (problem.maximum) {
          DotWhereItWins(call, sample, number, spare, dots);
        } else {
          Locate(sample);
          call.kernels.taps.dot_widened(EachCorner(), upstream_, dots);
        }
        bin.AddSlopes(sample, dots, slopes);
      }
      for (int n = 0; n < kBoxSlopes; ++n) {
        totals[n] += slopes[n] * (problem.maximum ? 1 : bin.weight());
      }
    }
  }

 private:
  void Locate(const MovingSample<P>& sample) {
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t pixel = sample.y.pixel[corner / 2] * width_ + sample.x.pixel[corner % 2];
      corners_[corner] = sample.on_map ? map_->At(image_start_ + pixel * channels_) : map_->zeros();
      weights_[corner] = sample.Weight(corner);
    }
  }

  // The loop makes the dot products of four samples at a time. So the four corners are given to it
  // as four samples of one pixel each.
  Taps<P> EachCorner() const { return {corners_, nullptr, 4, 1, 1, 4, channels_}; }

  // Makes the dot products from the channels where the sample wins. It zeroes the pixels of the
  // other channels, rather than their gradient, because a losing pixel may be infinite.
  void DotWhereItWins(const BoxCall<P>& call, const MovingSample<P>& sample, int64_t number,
                      P* pixels, P* dots) {
    Locate(sample);
    for (int corner = 0; corner < 4; ++corner) {
      P* row = pixels + corner * PaddedDepth(channels_);
      const void* from = reinterpret_cast<const void*>(corners_[corner]);
      call.kernels.convert.widen({from, Advance(from, call.problem.dtype, PaddedDepth(channels_))},
                                 row, {1, channels_, 0, 0});
      for (int c = 0; c < channels_; ++c) row[c] = winners_[c] == number ? row[c] : 0;
      corners_[corner] = reinterpret_cast<intptr_t>(row);
    }
    wide_.dot(EachCorner(), upstream_, dots);
  }

  // Finds each channel's winner: its first largest sample, or its first NaN.
  void FindWinners(const TapKernels<P>& kernels, const MovingBin<P>& bin, P* best, P* values) {
    std::fill_n(best, channels_, -INFINITY);
    winners_.assign(channels_, 0);
    const Span ys = bin.Samples(kY, true), xs = bin.Samples(kX, true);
    int64_t number = 0;
    for (int p = ys.begin; p < ys.end; ++p) {
      for (int q = xs.begin; q < xs.end; ++q, ++number) {
        Locate(bin.At(p, q, true));
        kernels.blend_widened({corners_, weights_, 1, 4, 1, 1, channels_}, {values, 0, false});
        for (int c = 0; c < channels_; ++c) {
          const bool keep = (values[c] <= best[c]) | (best[c] != best[c]);
          best[c] = keep ? best[c] : values[c];
          winners_[c] += (number - winners_[c]) * !keep;
        }
      }
    }
  }

  const TapKernels<P> wide_ =
      ActiveMicrokernels<TapKernels<P>>(sizeof(P) == 4 ? DType::kFloat32 : DType::kFloat64);
  int channels_;
  int64_t width_, image_start_;
  const PaddedRows* map_;
  intptr_t corners_[4 + kSpareAddresses] = {}, upstream_[4];
  P weights_[4];
  Scratch<P> rows_;
  std::vector<int64_t> winners_;
};

}  // namespace

template <class P>
void BoxGradient(const BoxCall<P>& call, const void* grad, const Tensor& gradient) {
  const BoxProblem& problem = call.problem;
  FillWithZeros(gradient.data, gradient.bytes(), call.pool);
  if (!problem.channels) return;
  const std::vector<int> order = call.SpatialOrder();
  std::deque<PaddedRows> maps;
  for (int level = 0; level < problem.levels; ++level) {
    maps.emplace_back(problem.maps[level].features, problem.dtype,
                      problem.ImageStart(level, problem.images), problem.channels);
  }
  PerWorker<SlopeFinder<P>> finders(call.pool);
  call.ForEachBox(order.data(), order.size(), {0, problem.bins[kY]}, false,
                  [&](int index, Span rows, int worker) {
                    double totals[kBoxSlopes] = {};
                    for (int i = rows.begin; i < rows.end; ++i) {
                      for (int j = 0; j < problem.bins[kX]; ++j) {
                        finders[worker].AddBin(call, maps[call.boxes[index].level], grad, index, i,
                                               j, totals);
                      }
                    }
                    P slopes[kBoxSlopes];
                    std::copy_n(totals, kBoxSlopes, slopes);
                    WriteBoxGradient(problem, call.boxes[index], index, slopes, gradient.as<P>());
                  });
}

template void BoxGradient(const BoxCall<float>&, const void*, const Tensor&);
template void BoxGradient(const BoxCall<double>&, const void*, const Tensor&);

}  // namespace tf_roiops::boxes::cpu
