// The box ops that take a maximum. The forward pass stores no winners, so backward searches again.
// It then either adds each gradient to its winner atomically, or notes the winners, a slab of
// channels at a time, and lets each pixel collect from the samples that touch it.
#include "cc/boxes/cuda/index.h"
#include "cc/boxes/cuda/thread.h"
#include "cc/cuda/atomic_scatter.h"

namespace tf_roiops::boxes::cuda {
namespace {

constexpr uint32_t kNoWinner = ~0u;

template <class P>
TF_ROIOPS_DEVICE uint32_t SampleNumber(const Comb<P>& rows, int p, const Comb<P>& columns, int q) {
  return uint32_t(p - rows.inside.begin) * columns.inside.size() + (q - columns.inside.begin);
}

// Calls visit(y, x, weight) for the corners of a sample, less those that have no weight.
template <class P, class Visit>
TF_ROIOPS_DEVICE void ForEachCorner(const Lerp<P>& y, const Lerp<P>& x, Visit visit) {
  TF_ROIOPS_UNROLLED
  for (int corner = 0; corner < 4; ++corner) {
    const P weight = y.weight[corner / 2] * x.weight[corner % 2];
    if (weight != 0) visit(y.pixel[corner / 2], x.pixel[corner % 2], weight);
  }
}

enum class Goal { kValues, kTangent, kWinners, kScatter };

// A thread owns one pack of one bin.
template <class A, bool kWholePixels, Goal kGoal>
struct SearchKernel : BoxKernel<typename A::T> {
  using P = typename A::P;
  using V = typename A::V;
  using Winners = Pack<uint32_t, A::N>;
  Span slab;
  static constexpr int kRegisters = RegistersFor<P>(A::N == 8 ? 80 : 64);
  // The output, the winners or the sums.
  void* result;
  const typename A::T* tangent;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t number = thread;
    const int channel = slab.begin + TakeDigit(number, slab.size() / A::N) * A::N;
    const Bin bin = this->BinAt(number);
    const Box<P> box = this->boxes[bin.box];
    V best = V::All(box.bad() ? NAN : 0);
    Winners found;
    TF_ROIOPS_UNROLLED
    for (uint32_t& winner : found.lane) winner = kNoWinner;
    if (box.good()) {
      const Comb<P> rows = this->CombOf(bin.box, kY, bin.i),
                    columns = this->CombOf(bin.box, kX, bin.j);
      const Plane plane = this->PlaneOf(box, bin, channel);
      Search(rows, columns, plane, best, found);
      if constexpr (kGoal == Goal::kScatter) {
        const V upstream = V::Load(this->grad + thread * A::N);
        ForEachWinner(rows, columns, plane, found, [&](int lane, int64_t at, P weight) {
          AddAtomically(static_cast<P*>(result) + at, weight * upstream.lane[lane]);
        });
      } else if constexpr (kGoal == Goal::kTangent) {
        best = {};
        ForEachWinner(rows, columns, plane, found, [&](int lane, int64_t at, P weight) {
          best.lane[lane] += weight * Widen(tangent[at]);
        });
      }
    }
    if constexpr (kGoal == Goal::kValues || kGoal == Goal::kTangent)
      best.Store(static_cast<typename A::Out*>(result) + thread * A::N);
    if constexpr (kGoal == Goal::kWinners) static_cast<Winners*>(result)[thread] = found;
  }

  TF_ROIOPS_DEVICE void Search(const Comb<P>& rows, const Comb<P>& columns, Plane plane, V& best,
                               Winners& found) const {
    const Level& map = this->problem.maps[0];
    const auto* features = static_cast<const typename A::T*>(map.features);
    const Span ps = rows.Candidates(), qs = columns.Candidates();
    for (int p = ps.begin; p < ps.end; ++p) {
      for (int q = qs.begin; q < qs.end; ++q) {
        const bool inside = kWholePixels || (rows.inside.Contains(p) && columns.inside.Contains(q));
        V value{};
        if constexpr (kWholePixels) {
          value = V::Load(features +
                          plane.At(WholePixels(rows).begin + p, WholePixels(columns).begin + q));
        } else if (inside) {
          ForEachCorner(
              LerpForMaximum(rows.Position(p), map.size[kY]),
              LerpForMaximum(columns.Position(q), map.size[kX]),
              [&](int y, int x, P weight) { value.Add(weight, features + plane.At(y, x)); });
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

  // Calls visit(lane, element of the map, weight) for the pixels of each lane's winning sample.
  template <class Visit>
  TF_ROIOPS_DEVICE void ForEachWinner(const Comb<P>& rows, const Comb<P>& columns, Plane plane,
                                      const Winners& found, Visit visit) const {
    const int* size = this->problem.maps[0].size;
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < A::N; ++i) {
      if (found.lane[i] == kNoWinner) continue;
      const uint32_t across = columns.inside.size();
      const int p = rows.inside.begin + found.lane[i] / across;
      const int q = columns.inside.begin + found.lane[i] % across;
      const auto add = [&](int y, int x, P weight) { visit(i, plane.At(y, x) + i, weight); };
      if constexpr (kWholePixels) {
        add(WholePixels(rows).begin + p, WholePixels(columns).begin + q, 1);
      } else {
        ForEachCorner(LerpClamped(rows.Position(p), size[kY]),
                      LerpClamped(columns.Position(q), size[kX]), add);
      }
    }
  }
};

template <class A, Goal kGoal>
void Search(const BoxCall& call, Span slab, void* result, const void* tangent = nullptr) {
  const BoxProblem& problem = call.problem;
  const int64_t threads =
      int64_t{problem.padded_count} * problem.bin_count() * (slab.size() / A::N);
  const BoxKernel<typename A::T> base(call);
  const auto* other = static_cast<const typename A::T*>(tangent);
  if (problem.takes_whole_pixels()) {
    Launch(call.device, threads, SearchKernel<A, true, kGoal>{base, slab, result, other});
  } else {
    Launch(call.device, threads, SearchKernel<A, false, kGoal>{base, slab, result, other});
  }
}

// A thread owns one pack of one pixel.
template <class A>
struct CollectKernel : BoxKernel<typename A::T> {
  using P = typename A::P;
  using V = typename A::V;
  using Winners = Pack<uint32_t, A::N>;
  BoxIndex index;
  static constexpr int kRegisters = RegistersFor<P>(128);
  Span slab;
  const Winners* winners;
  typename A::T* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const BoxProblem& call = this->problem;
    int64_t number = thread;
    const int packs = slab.size() / A::N, pack = TakeDigit(number, packs);
    const int channel = slab.begin + pack * A::N;
    const Pixel pixel = Pixel::At(call, 0, number);
    const Span ys{pixel.y, pixel.y + 1}, xs{pixel.x, pixel.x + 1};
    V sum{};
    index.ForEachBox(pixel, [&](int box, const BoxReach&) {
      const BinAxis<P> y(call, this->boxes[box], kY), x(call, this->boxes[box], kX);
      const Span is = y.BinsNear(ys), js = x.BinsNear(xs);
      for (int i = is.begin; i < is.end; ++i) {
        const Comb<P> rows = this->CombOf(box, kY, i);
        ForEachTouch(rows, y.size(), pixel.y, [&](int p, P above) {
          for (int j = js.begin; j < js.end; ++j) {
            const Comb<P> columns = this->CombOf(box, kX, j);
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
  WithMapAccess(call.problem.map_dtype, call.problem.channels, call.address_bits, [&](auto access) {
    Search<decltype(access), Goal::kValues>(call, {0, call.problem.channels}, output);
  });
}

void MaximumTangent(const BoxCall& call, const void* tangent, void* output) {
  WithAccess(call.problem.dtype, call.problem.channels, call.address_bits, [&](auto access) {
    Search<decltype(access), Goal::kTangent>(call, {0, call.problem.channels}, output, tangent);
  });
}

void ScatterMaximum(const BoxCall& call, const Tensor& gradient) {
  const AtomicSums sums(call.device, {gradient});
  WithAccess(call.problem.dtype, call.problem.channels, call.address_bits, [&](auto access) {
    Search<decltype(access), Goal::kScatter>(call, {0, call.problem.channels}, sums[0]);
  });
  sums.Finish();
}

void GatherMaximum(const BoxCall& call, const Tensor& gradient) {
  const BoxProblem& problem = call.problem;
  const int64_t bins = int64_t{problem.padded_count} * problem.bin_count();
  const int64_t pixels = problem.ImageStart(0, problem.images) / problem.channels;
  const BoxIndex index = IndexBoxes(call);
  WithAccess(problem.dtype, problem.channels, call.address_bits, [&](auto access) {
    using A = decltype(access);
    using T = typename A::T;
    using Winners = Pack<uint32_t, A::N>;
    const int64_t fitting = call.device.chunk_bytes / sizeof(Winners) / Max<int64_t>(bins, 1);
    const int width = Clamp<int64_t>(fitting, 1, problem.channels / A::N) * A::N;
    Winners* winners = call.device.Scratch<Winners>(bins * (width / A::N));
    for (int first = 0; first < problem.channels; first += width) {
      const Span slab{first, first + Min(width, problem.channels - first)};
      Search<A, Goal::kWinners>(call, slab, winners);
      Launch(call.device, pixels * (slab.size() / A::N),
             CollectKernel<A>{BoxKernel<T>(call), index, slab, winners, gradient.as<T>()});
    }
  });
}

}  // namespace tf_roiops::boxes::cuda
