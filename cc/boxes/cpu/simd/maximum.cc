#include "cc/boxes/cpu/simd/maximum.h"

#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::boxes::cpu {
namespace {

constexpr int kBlockVectors = 4;

// Calls visit(y, x, number) in row-major order.
template <class P, class Visit>
TF_ROIOPS_INLINE void ForEachCandidate(const CandidateRow<P>& row, int bin, Visit visit) {
  const Candidate<P>* first = row.columns + row.starts[bin];
  const Candidate<P>* last = row.columns + row.starts[bin + 1];
  uint32_t number = 0;
  for (const Candidate<P>*y = row.rows, *stop = y + row.row_count; y != stop; ++y) {
    for (const Candidate<P>* x = first; x != last; ++x) visit(*y, *x, static_cast<int>(number++));
  }
}

template <class T, bool kWholePixels, class B, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE void Evaluate(const Candidate<P>& y, const Candidate<P>& x, Source map, B block,
                               Vector<T>* values) {
  const T *pixels = static_cast<const T*>(map.data), *end = static_cast<const T*>(map.end);
  if (!kWholePixels && (y.outside || x.outside)) return;
  TF_ROIOPS_UNROLL
  for (int corner = 0; corner < (kWholePixels ? 1 : 4); ++corner) {
    const T* pixel = pixels + y.offset[corner / 2] + x.offset[corner % 2];
    const Vector<T> weight = Broadcast(y.weight[corner / 2] * x.weight[corner % 2]);
    TF_ROIOPS_UNROLL
    for (int v = 0; v < B::kVectors; ++v) {
      const Vector<T> value = block.Read(pixel, v, end);
      values[v] = kWholePixels ? value : MulAdd(weight, value, values[v]);
    }
  }
}

template <class T, bool kWholePixels, class P = PrecisionOf<T>>
void Pool(const CandidateRow<P> row, Source map, int channels, void* out, bool stream) {
  for (int bin = 0; bin < row.bins; ++bin) {
    const bool empty = !row.row_count || row.starts[bin] == row.starts[bin + 1];
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> best[block.kVectors];
      TF_ROIOPS_UNROLL
      for (Vector<T>& vector : best) vector = Broadcast<P>(empty ? 0 : -__builtin_inff());
      ForEachCandidate(row, bin, [&](const auto& y, const auto& x, int) TF_ROIOPS_LAMBDA {
        Vector<T> values[block.kVectors] = {};
        Evaluate<T, kWholePixels>(y, x, map, block, values);
        TF_ROIOPS_UNROLL
        for (int v = 0; v < block.kVectors; ++v) {
          // A true mask has the bits of a NaN, so this makes the result NaN. It stays so, because
          // no later value compares above a NaN.
          const Vector<T> larger = best[v] < values[v] ? values[v] : best[v];
          best[v] = Vector<T>(Mask<T>(larger) | (values[v] != values[v]));
        }
      });
      block.Write(static_cast<OutputOf<T>*>(out) + int64_t{bin} * channels, best, stream);
    });
  }
}

// Finds the number of each channel's winner: its first largest candidate, or its first NaN.
template <class T, bool kWholePixels, class B, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE void FindWinners(const CandidateRow<P>& row, int bin, Source map, B block,
                                  Mask<T>* winners) {
  Vector<T> best[B::kVectors];
  TF_ROIOPS_UNROLL
  for (Vector<T>& vector : best) vector = Broadcast<P>(-__builtin_inff());
  ForEachCandidate(row, bin, [&](const auto& y, const auto& x, int number) TF_ROIOPS_LAMBDA {
    Vector<T> values[B::kVectors] = {};
    Evaluate<T, kWholePixels>(y, x, map, block, values);
    TF_ROIOPS_UNROLL
    for (int v = 0; v < B::kVectors; ++v) {
      const Mask<T> keep = (values[v] <= best[v]) | (best[v] != best[v]);
      best[v] = keep ? best[v] : values[v];
      winners[v] = keep ? winners[v] : Mask<T>{} + number;
    }
  });
}

template <class T, bool kWholePixels, class P = PrecisionOf<T>>
void Find(const CandidateRow<P> row, Source map, int channels, uint32_t* numbers) {
  for (int bin = 0; bin < row.bins; ++bin, numbers += channels) {
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Mask<T> winners[block.kVectors] = {};
      FindWinners<T, kWholePixels>(row, bin, map, block, winners);
      for (int i = 0; i < Min(block.kVectors * kLanes<T>, channels - block.first); ++i) {
        numbers[block.first + i] = winners[i / kLanes<T>][i % kLanes<T>];
      }
    });
  }
}

template <class T, bool kWholePixels, class P = PrecisionOf<T>>
void Select(const CandidateRow<P> row, Source map, Source other, int channels, void* out) {
  for (int bin = 0; bin < row.bins; ++bin) {
    ForEachBlock<T, 2>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Mask<T> winners[block.kVectors] = {};
      FindWinners<T, kWholePixels>(row, bin, map, block, winners);
      Vector<T> chosen[block.kVectors] = {};
      ForEachCandidate(row, bin, [&](const auto& y, const auto& x, int number) TF_ROIOPS_LAMBDA {
        Vector<T> values[block.kVectors] = {};
        Evaluate<T, kWholePixels>(y, x, other, block, values);
        TF_ROIOPS_UNROLL
        for (int v = 0; v < block.kVectors; ++v)
          chosen[v] = winners[v] == number ? values[v] : chosen[v];
      });
      block.Write(static_cast<T*>(out) + int64_t{bin} * channels, chosen, false);
    });
  }
}

template <class T, bool kWholePixels, class P = PrecisionOf<T>>
void Scatter(const CandidateRow<P> row, Source map, BinGradients grad, int channels, P* sums) {
  const T* end = static_cast<const T*>(grad.source.end);
  for (int bin = 0; bin < row.bins; ++bin) {
    const T* from = static_cast<const T*>(grad.source.data) + bin * grad.bin_stride;
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      block.template Prefetch<T>(grad.Ahead(from));
      Mask<T> winners[block.kVectors] = {};
      FindWinners<T, kWholePixels>(row, bin, map, block, winners);
      Vector<T> values[block.kVectors];
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) values[v] = block.ReadExactly(from, v, end);
      ForEachCandidate(row, bin, [&](const auto& y, const auto& x, int number) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int corner = 0; corner < (kWholePixels ? 1 : 4); ++corner) {
          const int64_t above = y.sum_offset[corner / 2], left = x.sum_offset[corner % 2];
          if ((above | left) < 0) continue;
          const Vector<T> weight = Broadcast(y.weight[corner / 2] * x.weight[corner % 2]);
          TF_ROIOPS_UNROLL
          for (int v = 0; v < block.kVectors; ++v) {
            const Vector<T> share = Vector<T>(Mask<T>(values[v]) & (winners[v] == number));
            block.AddTo(sums + above + left, v, weight, share);
          }
        }
      });
    });
  }
}

}  // namespace

template <class P>
template <InstructionSet>
MaximumKernels<P> MaximumKernels<P>::For(DType dtype) {
  return WithMapType<P>(dtype, [](auto element) {
    using T = decltype(element);
    using Out = OutputOf<T>;
    return MaximumKernels<P>{
        [](const CandidateRow<P>& row, auto... rest) {
          row.whole_pixels ? Pool<T, true>(row, rest...) : Pool<T, false>(row, rest...);
        },
        [](const CandidateRow<P>& row, auto... rest) {
          row.whole_pixels ? Select<Out, true>(row, rest...) : Select<Out, false>(row, rest...);
        },
        [](const CandidateRow<P>& row, auto... rest) {
          row.whole_pixels ? Find<Out, true>(row, rest...) : Find<Out, false>(row, rest...);
        },
        [](const CandidateRow<P>& row, auto... rest) {
          row.whole_pixels ? Scatter<Out, true>(row, rest...) : Scatter<Out, false>(row, rest...);
        }};
  });
}
TF_ROIOPS_INSTANTIATE(MaximumKernels);

}  // namespace tf_roiops::boxes::cpu
