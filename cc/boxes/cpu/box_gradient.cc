// The gradient of the boxes' coordinates. A task owns whole boxes.
#include <algorithm>

#include "cc/boxes/core/box_slopes.h"
#include "cc/boxes/cpu/passes.h"

namespace tf_roiops::boxes::cpu {
namespace {

// One for each worker.
template <class P>
class SlopeFinder {
 public:
  void AddBin(const BoxCall<P>& call, const void* grad, int index, int i, int j, double* totals) {
    const BoxProblem& problem = call.problem;
    const Box<P>& box = call.boxes[index];
    const MovingBin<P> bin(problem, box, i, j);
    channels_ = problem.channels;
    width_ = problem.maps[box.level].size[kX];
    map_ = call.Image(box.level, box.image);
    const int64_t length = RoundUp(channels_, kWidestVector);
    P* upstream = rows_.Reserve(5 * length);
    call.kernels.convert.widen(call.InOutput(grad, problem.BinStart(index, i, j)), upstream,
                               {1, channels_, 0, 0});
    P* spare = upstream + length;
    if (problem.maximum) FindWinners(call.kernels.sample, bin, spare, spare + length);
    const Span ys = bin.Samples(kY, problem.maximum), xs = bin.Samples(kX, problem.maximum);
    int64_t number = 0;
    for (int p = ys.begin; p < ys.end; ++p) {
      P slopes[kBoxSlopes] = {};
      for (int q = xs.begin; q < xs.end; ++q, ++number) {
        const MovingSample<P> sample = bin.At(p, q);
        if (!sample.on_map) continue;
        P dots[4];
        if (problem.maximum) {
          DotWhereItWins(call, sample, number, upstream, spare, dots);
        } else {
          call.kernels.sample.corner_dots(Only(sample), map_, upstream, 0, dots);
        }
        bin.AddSlopes(sample, dots, slopes);
      }
      for (int n = 0; n < kBoxSlopes; ++n) {
        totals[n] += slopes[n] * (problem.maximum ? 1 : bin.weight());
      }
    }
  }

 private:
  Samples<P> Only(const MovingSample<P>& sample) {
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t pixel = sample.y.pixel[corner / 2] * width_ + sample.x.pixel[corner % 2];
      corners_.pixel[corner] = sample.on_map ? pixel : -1;
      corners_.weight[corner] = sample.Weight(corner);
    }
    return {&corners_, 1, 0, channels_, channels_};
  }

  // Zeroes the pixels and not the gradient where the sample loses, as a loser may be infinite.
  void DotWhereItWins(const BoxCall<P>& call, const MovingSample<P>& sample, int64_t number,
                      const P* upstream, P* pixels, P* dots) {
    const Samples<P> copied = Only(sample);
    for (int64_t corner = 0; corner < 4; ++corner) {
      P* row = pixels + corner * channels_;
      const void* from = Advance(map_.data, call.problem.dtype, corners_.pixel[corner] * channels_);
      call.kernels.convert.widen({from, map_.end}, row, {1, channels_, 0, 0});
      for (int c = 0; c < channels_; ++c) row[c] = winners_[c] == number ? row[c] : 0;
      corners_.pixel[corner] = corner;
    }
    wide_.corner_dots(copied, {pixels, pixels + int64_t{4} * channels_}, upstream, 0, dots);
  }

  // Each channel's first largest sample, or first NaN.
  void FindWinners(const SampleKernels<P>& kernels, const MovingBin<P>& bin, P* best, P* values) {
    std::fill_n(best, channels_, -INFINITY);
    winners_.assign(channels_, 0);
    const Span ys = bin.Samples(kY, true), xs = bin.Samples(kX, true);
    int64_t number = 0;
    for (int p = ys.begin; p < ys.end; ++p) {
      for (int q = xs.begin; q < xs.end; ++q, ++number) {
        kernels.read(Only(bin.At(p, q, true)), map_, values, 0);
        for (int c = 0; c < channels_; ++c) {
          const bool keep = (values[c] <= best[c]) | (best[c] != best[c]);
          best[c] = keep ? best[c] : values[c];
          winners_[c] += (number - winners_[c]) * !keep;
        }
      }
    }
  }

  const SampleKernels<P> wide_ =
      ActiveMicrokernels<SampleKernels<P>>(sizeof(P) == 4 ? DType::kFloat32 : DType::kFloat64);
  int channels_;
  int64_t width_;
  Source map_;
  Corners<P> corners_;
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
  PerWorker<SlopeFinder<P>> finders(call.pool);
  call.ForEachBox(order.data(), order.size(), {0, problem.bins[kY]}, false,
                  [&](int index, Span rows, int worker) {
                    double totals[kBoxSlopes] = {};
                    for (int i = rows.begin; i < rows.end; ++i) {
                      for (int j = 0; j < problem.bins[kX]; ++j) {
                        finders[worker].AddBin(call, grad, index, i, j, totals);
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
