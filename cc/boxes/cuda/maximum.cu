// The box ops that take a maximum. Backward first notes each output's winning sample, a slab of
// channels at a time, and then lets each pixel collect from the samples that touch it.
#include "cc/boxes/cuda/index.h"
#include "cc/boxes/cuda/thread.h"

namespace tf_roiops::boxes::cuda {
namespace {

constexpr uint32_t kNoWinner = ~0u;

template <class P>
TF_ROIOPS_DEVICE uint32_t SampleNumber(const Comb<P>& rows, int p, const Comb<P>& columns, int q) {
  return uint32_t(p - rows.inside.begin) * columns.inside.size() + (q - columns.inside.begin);
}

// A thread owns one pack of one bin. It writes the maxima or, if `winners` is given, where they
// are.
template <class A>
struct MaximumKernel : BoxKernel<A> {
  using P = typename A::P;
  using V = typename A::V;
  using Winners = Pack<uint32_t, A::N>;
  Span slab;
  typename A::T* output;
  Winners* winners;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t number = thread;
    const int channel = slab.begin + TakeDigit(number, slab.size() / A::N) * A::N;
    const auto bin = this->BinAt(number);
    const Box<P> box = this->boxes[bin.box];
    V best = V::All(box.bad() ? NAN : 0);
    Winners found{};
    if (box.good()) Search(box, bin, channel, best, found);
    if (winners) {
      winners[thread] = found;
    } else {
      best.Store(output + thread * A::N);
    }
  }

  TF_ROIOPS_DEVICE void Search(const Box<P>& box, typename BoxKernel<A>::Bin bin, int channel,
                               V& best, Winners& found) const {
    const BinAxis<P> along_y(this->problem, box, kY), along_x(this->problem, box, kX);
    const Comb<P> rows = along_y.Bin(bin.i), columns = along_x.Bin(bin.j);
    const auto plane = this->PlaneOf(box, bin, channel);
    const Span ps = rows.Candidates(), qs = columns.Candidates();
    for (int p = ps.begin; p < ps.end; ++p) {
      for (int q = qs.begin; q < qs.end; ++q) {
        const bool inside = rows.inside.Contains(p) && columns.inside.Contains(q);
        V value{};
        if (inside && along_y.takes_whole_pixels()) {
          value = V::Load(plane.At(int(rows.origin) + p, int(columns.origin) + q));
        } else if (inside) {
          const Lerp<P> y = LerpForMaximum(rows.Position(p), along_y.size());
          const Lerp<P> x = LerpForMaximum(columns.Position(q), along_x.size());
          plane.AddTo(value, y, y.weight, x, x.weight, 1);
        }
        const bool first = p == ps.begin && q == qs.begin;
        TF_ROIOPS_UNROLLED
        for (int i = 0; i < A::N; ++i) {
          if (!first && (value.lane[i] <= best.lane[i] || best.lane[i] != best.lane[i])) continue;
          best.lane[i] = value.lane[i];
          found.lane[i] = inside ? SampleNumber(rows, p, columns, q) : kNoWinner;
        }
      }
    }
  }
};

// A thread owns one pack of one pixel.
template <class A>
struct MaximumGradientKernel : BoxKernel<A> {
  using P = typename A::P;
  using V = typename A::V;
  using Winners = Pack<uint32_t, A::N>;
  BoxIndex index;
  Span slab;
  const Winners* winners;
  typename A::T* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const BoxProblem& call = this->problem;
    int64_t number = thread;
    const int packs = slab.size() / A::N, pack = TakeDigit(number, packs);
    const int channel = slab.begin + pack * A::N;
    const auto pixel = this->PixelAt(number, 0);
    const Span ys{pixel.y, pixel.y + 1}, xs{pixel.x, pixel.x + 1};
    V sum{};
    index.ForEachBox(pixel.image, pixel.y, pixel.x, [&](int box, const Whereabouts&) {
      const BinAxis<P> y(call, this->boxes[box], kY), x(call, this->boxes[box], kX);
      const Span is = y.BinsNear(ys), js = x.BinsNear(xs);
      for (int i = is.begin; i < is.end; ++i) {
        const Comb<P> rows = y.Bin(i);
        ForEachTouch(rows, y.size(), pixel.y, [&](int p, P above) {
          for (int j = js.begin; j < js.end; ++j) {
            const Comb<P> columns = x.Bin(j);
            ForEachTouch(columns, x.size(), pixel.x, [&](int q, P beside) {
              const int64_t bin = int64_t{box} * call.bin_count() + i * call.bins[kX] + j;
              const Winners found = winners[bin * packs + pack];
              const V upstream = V::Load(this->grad + bin * call.channels + channel);
              TF_ROIOPS_UNROLLED
              for (int lane = 0; lane < A::N; ++lane) {
                if (found.lane[lane] != SampleNumber(rows, p, columns, q)) continue;
                sum.lane[lane] += above * beside * upstream.lane[lane];
              }
            });
          }
        });
      }
    });
    sum.Store(gradient + number * call.channels + channel);
  }

  // Calls visit(sample, weight) for the samples that touch a pixel.
  template <class Visit>
  TF_ROIOPS_DEVICE static void ForEachTouch(const Comb<P>& comb, int size, int pixel, Visit visit) {
    const Span samples = comb.Near({pixel, pixel + 1});
    for (int sample = samples.begin; sample < samples.end; ++sample) {
      const P weight = WeightOn(LerpClamped(comb.Position(sample), size), pixel);
      if (weight != 0) visit(sample, weight);
    }
  }
};

}  // namespace

void Maximum(const BoxCall& call, void* output) {
  const BoxProblem& problem = call.problem;
  WithAccess(problem.dtype, problem.channels, call.address_bits, [&](auto access) {
    using A = decltype(access);
    Launch(call.device, problem.BinStart(problem.padded_count, 0, 0) / A::N,
           MaximumKernel<A>{BoxKernel<A>(call),
                            {0, problem.channels},
                            static_cast<typename A::T*>(output),
                            nullptr});
  });
}

void MaximumGradient(const BoxCall& call, void* gradient) {
  const BoxProblem& problem = call.problem;
  const int64_t bins = int64_t{problem.padded_count} * problem.bin_count();
  const int64_t pixels = problem.ImageStart(0, problem.images) / problem.channels;
  const BoxIndex index = IndexBoxes(call, 0);
  WithAccess(problem.dtype, problem.channels, call.address_bits, [&](auto access) {
    using A = decltype(access);
    using Winners = Pack<uint32_t, A::N>;
    const int64_t fitting = call.device.chunk_bytes / sizeof(Winners) / Max<int64_t>(bins, 1);
    const int width = Clamp<int64_t>(fitting, 1, problem.channels / A::N) * A::N;
    Winners* winners = call.device.Scratch<Winners>(bins * (width / A::N));
    for (int first = 0; first < problem.channels; first += width) {
      const Span slab{first, first + Min(width, problem.channels - first)};
      Launch(call.device, bins * (slab.size() / A::N),
             MaximumKernel<A>{BoxKernel<A>(call), slab, nullptr, winners});
      Launch(call.device, pixels * (slab.size() / A::N),
             MaximumGradientKernel<A>{BoxKernel<A>(call), index, slab, winners,
                                      static_cast<typename A::T*>(gradient)});
    }
  });
}

}  // namespace tf_roiops::boxes::cuda
