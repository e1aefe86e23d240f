#include "cc/correlation/cpu/simd/partner_sums.h"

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
  const T* partners = static_cast<const T*>(p.partners.data);
  const T* end = static_cast<const T*>(p.partners.end);
  const T* weights = static_cast<const T*>(p.weights);
  const Span on_map{p.on_map.begin - first, p.on_map.end - first};
  const Span middle = on_map.Within({N - 1, p.steps});
  for (int group = 0; group < p.groups; ++group) {
    for (int repeat = 0; repeat < shape.repeats; ++repeat) {
      const B block{group * p.depth + shape.first + repeat * B::kChannels, shape.tail};
      int64_t partner = p.first_partner + first * p.pixel_stride;
      int64_t weight =
          p.first_weight + first * (p.weight_pixel + p.weight_partner) + group * p.weight_group;
      Vector<T> sums[N][B::kVectors] = {};
      const auto add = [&](int s, int from, int to) TF_ROIOPS_LAMBDA {
        Vector<T> values[B::kVectors];
        TF_ROIOPS_UNROLL
        for (int v = 0; v < B::kVectors; ++v) {
          values[v] = block.Read(partners + (partner + s * p.pixel_stride), v, end);
        }
        TF_ROIOPS_UNROLL
        for (int n = 0; n < N; ++n) {
          if (n < from || n >= to) continue;
          const Vector<T> factor =
              InEveryLane(weights + (weight + s * p.weight_partner + n * p.weight_pixel));
          TF_ROIOPS_UNROLL
          for (int v = 0; v < B::kVectors; ++v) sums[n][v] = MulAdd(factor, values[v], sums[n][v]);
        }
      };
      for (int row = 0; row < p.rows; ++row, partner += p.partner_row, weight += p.weight_row) {
        TF_ROIOPS_UNROLL
        for (int s = 0; s < N - 1; ++s) {
          if (on_map.Contains(s)) add(s, 0, s + 1);
        }
        for (int s = middle.begin; s < middle.end; ++s) add(s, 0, N);
        TF_ROIOPS_UNROLL
        for (int n = 1; n < N; ++n) {
          if (on_map.Contains(p.steps + n - 1)) add(p.steps + n - 1, n, N);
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
