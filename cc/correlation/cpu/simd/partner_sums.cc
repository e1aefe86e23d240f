#include "cc/correlation/cpu/simd/partner_sums.h"

#include "cc/correlation/cpu/simd/in_register.h"
#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::correlation::cpu {
namespace {

// With six pixels, the sums of this many vectors leave registers for a partner and a weight.
#if defined(TF_ROIOPS_NEON)
constexpr int kMostVectors = 4;
#else
constexpr int kMostVectors = kVectorBytes == 64 ? 4 : 2;
#endif

template <class T>
TF_ROIOPS_INLINE Vector<T> InEveryLane(const T* element) {
  if constexpr (sizeof(T) == 2) {
    const HalfWords copies = HalfWords{} + element->bits;
    return Load(reinterpret_cast<const T*>(&copies));
  } else {
    return Broadcast(*element);
  }
}

// N pixels from `first` on, in one block of channels of every group. Needs N - 1 steps or more.
// With three pixels and four steps, each partner is loaded once and goes to the pixels marked:
//
//   partner  0 1   2 3   4 5
//   pixel 0  x x   x x
//   pixel 1    x   x x   x
//   pixel 2        x x   x x
//
// The triangles at the ends are unrolled. No weight is a filler of 0, which would let NaN through.
template <int N, class T, class B>
__attribute__((noinline)) void SumBlock(const PartnerSums<PrecisionOf<T>>& given, int first,
                                        B shape) {
  const PartnerSums<PrecisionOf<T>> p = given;
  constexpr int64_t kBytes = sizeof(T);
  const T* end = static_cast<const T*>(p.partners.end);
  const Span on_map{p.on_map.begin - first, p.on_map.end - first};
  const int middle = on_map.Within({N - 1, p.steps}).size(), start = Max(on_map.begin, 0);
  const int64_t next_partner = p.pixel_stride * kBytes, next_weight = p.weight_partner * kBytes;
  // The processor cannot foresee weights that lie a whole pixel apart, as the second map's do.
  const int64_t ahead = (p.rows > 1 ? p.weight_row : p.weight_group) * kBytes;
  const T* partners =
      static_cast<const T*>(p.partners.data) + (p.first_partner + (first + start) * p.pixel_stride);
  // As an integer, since the first pixel may have no weight for the first partner.
  const intptr_t weights = reinterpret_cast<intptr_t>(p.weights) + start * next_weight +
                           (p.first_weight + first * (p.weight_pixel + p.weight_partner)) * kBytes;
  const intptr_t below =
      reinterpret_cast<intptr_t>(p.partners.data) +
      (p.first_partner + p.rows * p.partner_row + p.steps / 2 * p.pixel_stride) * kBytes;
  for (int group = p.groups.begin; group < p.groups.end; ++group) {
    for (int repeat = 0; repeat < shape.repeats; ++repeat) {
      const B block{group * p.depth + shape.first + repeat * B::kChannels, shape.tail};
      Vector<T> sums[N][B::kVectors] = {};
      for (int row = 0; row < p.rows; ++row) {
        intptr_t partner = reinterpret_cast<intptr_t>(partners + row * p.partner_row + block.first);
        intptr_t weight = weights + (group * p.weight_group + row * p.weight_row) * kBytes;
        if (row < N) {
          // Spread over the rows: a pixel's result, and the partner that the pixel below will add.
          const int64_t pixel = (first + row) * p.pixel_stride * kBytes;
          block.template Prefetch<T>(reinterpret_cast<intptr_t>(p.sums) + pixel);
          block.template Prefetch<T>(below + pixel);
        }
        const auto add_next_to = [&](Span pixels) TF_ROIOPS_LAMBDA {
          Vector<T> values[B::kVectors];
          TF_ROIOPS_UNROLL
          for (int v = 0; v < B::kVectors; ++v) {
            const T* from = reinterpret_cast<const T*>(partner) + v * kLanes<T>;
            values[v] = InRegister(B::IsTail(v) ? LoadBefore(from, end) : Load(from));
          }
          __builtin_prefetch(reinterpret_cast<const void*>(weight + ahead));
          TF_ROIOPS_UNROLL
          for (int n = 0; n < N; ++n) {
            if (!pixels.Contains(n)) continue;
            const Vector<T> factor =
                InEveryLane(reinterpret_cast<const T*>(weight + n * p.weight_pixel * kBytes));
            TF_ROIOPS_UNROLL
            for (int v = 0; v < B::kVectors; ++v)
              sums[n][v] = MulAdd(factor, values[v], sums[n][v]);
          }
          partner = InRegister(partner + next_partner);
          weight = InRegister(weight + next_weight);
        };
        TF_ROIOPS_UNROLL
        for (int s = 0; s < N - 1; ++s) {
          if (s >= start && s < on_map.end) add_next_to({0, s + 1});
        }
        for (int left = middle; left > 0; --left) add_next_to({0, N});
        TF_ROIOPS_UNROLL
        for (int n = 1; n < N; ++n) {
          if (on_map.Contains(p.steps + n - 1)) add_next_to({n, N});
        }
      }
      TF_ROIOPS_UNROLL
      for (int n = 0; n < N; ++n) {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < B::kVectors; ++v) sums[n][v] *= p.scale;
        block.Write(static_cast<T*>(p.sums) + (first + n) * p.pixel_stride, sums[n], false);
      }
    }
  }
}

template <int N, class T, class B>
void SumPixels(const PartnerSums<PrecisionOf<T>>& p, int first, B shape) {
  for (; N - 1 <= p.steps && first + N <= p.pixels; first += N) SumBlock<N, T>(p, first, shape);
  if constexpr (N > 1) SumPixels<(N > 4 ? N / 2 : 1), T>(p, first, shape);
}

// Takes each group's channels from `first` on, in blocks of V vectors and then in narrower ones.
template <int V, class T>
void SumChannels(const PartnerSums<PrecisionOf<T>>& p, int first) {
  constexpr int kPixels = V == 1 ? 8 : 6;
  using Whole = Block<V, false, kLanes<T>>;
  const int repeats = (p.depth - first) / Whole::kChannels;
  if (repeats) SumPixels<kPixels, T>(p, 0, Whole{first, kLanes<T>, repeats});
  first += repeats * Whole::kChannels;
  if (first == p.depth) return;
  if constexpr (V > 1) {
    SumChannels<V / 2, T>(p, first);
  } else {
    SumPixels<kPixels / 2, T>(p, 0, Block<1, true, kLanes<T>>{first, p.depth - first});
  }
}

}  // namespace

template <class P>
template <InstructionSet>
PartnerKernels<P> PartnerKernels<P>::For(DType dtype) {
  return WithElementType<P>(dtype, [](auto element) {
    return PartnerKernels<P>{
        [](const PartnerSums<P>& sums) { SumChannels<kMostVectors, decltype(element)>(sums, 0); }};
  });
}
TF_ROIOPS_INSTANTIATE(PartnerKernels);

}  // namespace tf_roiops::correlation::cpu
