// The inner loops of the averaging ops: chooses how to sum a row of bins, and has the derivatives.
#include "cc/boxes/cpu/simd/average.h"

#include "cc/boxes/cpu/simd/blend.h"
#include "cc/boxes/cpu/simd/strided.h"
#include "cc/boxes/cpu/simd/thin_crops.h"
#include "cc/cpu/simd/reduce.h"

namespace tf_roiops::boxes::cpu {
namespace {

// With few channels, as in a position-sensitive bin, the time goes into one cache miss for each
// tap. Asking for all the pixels first lets those misses overlap.
template <class T, class P>
TF_ROIOPS_INLINE void PrefetchTaps(const BinRow<P>& row, Source map, int channels) {
  const int starts[] = {0, row.starts[row.bins]};
  const BinRow<P> all{row.rows, row.row_count, row.columns, starts, 1};
  ForEachTap(all, 0, [&](int64_t offset, P) TF_ROIOPS_LAMBDA {
    __builtin_prefetch(static_cast<const T*>(map.data) + offset);
    __builtin_prefetch(static_cast<const T*>(map.data) + offset + channels - 1);
  });
}

template <class T, class P = PrecisionOf<T>>
void Gather(const BinRow<P>& bins, Source map, int channels, void* output, int64_t bin_stride,
            bool stream) {
  const BinRow<P> row = bins;
  auto* out = static_cast<OutputOf<T>*>(output);
  // Sums directly, unless there is a slice and at least two rows to blend. Blending would also
  // lose precision with more than kLongBin rows.
  if (!row.slice_length || row.row_count < 2 || row.row_count > kLongBin) {
    if (HasLongBins(row)) return SumLongBins<T>(row, map, channels, out, bin_stride);
    if (channels * sizeof(T) <= 128) PrefetchTaps<T>(row, map, channels);
    return SumBins<T>(row, map, channels, out, bin_stride, stream);
  }
  // Blends the rows once into `line`, and then blends each bin's columns out of that.
  alignas(64) P line[kLongestSlice + kWidestVector];
  Blend<T>(row.rows, row.row_count, row.slice_start, map, row.slice_length, line, false);
  for (int bin = 0; bin < row.bins; ++bin) {
    Blend<P>(row.columns + row.starts[bin], row.starts[bin + 1] - row.starts[bin], -row.slice_start,
             {line, line + row.slice_length + kWidestVector}, channels, out + bin * bin_stride,
             stream);
  }
}

template <class T, class P = PrecisionOf<T>>
void Scatter(const BinRow<P>& bins, BinGradients grad, int channels, P* sums) {
  const BinRow<P> row = bins;
  const T* end = static_cast<const T*>(grad.source.end);
  for (int bin = 0; bin < row.bins; ++bin) {
    if (row.starts[bin] == row.starts[bin + 1]) continue;
    const T* from = static_cast<const T*>(grad.source.data) + bin * grad.bin_stride;
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      block.template Prefetch<T>(grad.Ahead(from));
      Vector<T> values[block.kVectors];
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) values[v] = block.ReadExactly(from, v, end);
      ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < block.kVectors; ++v) {
          block.AddTo(sums + offset, v, Broadcast(weight), values[v]);
        }
      });
    });
  }
}

// Both branches add the same numbers in the same order, so repacking the map changes no bits.
template <class T, class P = PrecisionOf<T>>
P Dot(const BinRow<P>& row, Source map, int64_t channel_stride, int channels, Source grad) {
  const T *from = static_cast<const T*>(grad.data), *end = static_cast<const T*>(grad.end);
  Vector<T> total{};
  if (channel_stride == 1) {
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> sums[block.kVectors] = {};
      SumBin<T>(row, 0, map, block, sums);
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) {
        total += block.template Trim<T>(sums[v] * block.Read(from, v, end), v);
      }
    });
    return SumOfLanes<T>(total);
  }
  for (int first = 0; first < channels; first += kLanes<T>) {
    const T* pixels = static_cast<const T*>(map.data) + first * channel_stride;
    const Vector<T> sum = SumStrided(row, 0, pixels, channel_stride, channels - first);
    total += KeepFirst<T>(sum * LoadBefore(from + first, end), channels - first);
  }
  return SumOfLanes<T>(total);
}

}  // namespace

template <class P>
template <InstructionSet>
AverageKernels<P> AverageKernels<P>::For(DType dtype) {
  return WithMapType<P>(dtype, [](auto element) {
    using T = decltype(element);
    using Out = OutputOf<T>;
    return AverageKernels<P>{Gather<T>,        GatherStrided<T>, GatherThin<T>,
                             ScatterThin<Out>, Scatter<Out>,     Dot<Out>};
  });
}
TF_ROIOPS_INSTANTIATE(AverageKernels);

}  // namespace tf_roiops::boxes::cpu
