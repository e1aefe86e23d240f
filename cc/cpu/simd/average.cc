// Weighted sums of pixels, and their adjoint.
#include "cc/cpu/microkernels.h"
#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::cpu {
namespace {

// Eight independent sums hide the latency of a multiply-add.
constexpr int kBlockVectors = 8;

template <class P, class Visit>
TF_ROIOPS_INLINE void ForEachTap(const BinRow<P>& row, int bin, Visit visit) {
  const Tap<P>* first = row.columns + row.starts[bin];
  const Tap<P>* last = row.columns + row.starts[bin + 1];
  for (const Tap<P>*y = row.rows, *stop = y + row.row_count; y != stop; ++y) {
    const Tap<P> above = *y;
    for (const Tap<P>* x = first; x != last; ++x) {
      visit(above.offset + x->offset, above.weight * x->weight);
    }
  }
}

template <class T, class B, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE void SumBin(const BinRow<P>& row, int bin, Source map, B block, Vector<T>* sums) {
  const T *pixels = static_cast<const T*>(map.data), *end = static_cast<const T*>(map.end);
  ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
    TF_ROIOPS_UNROLL
    for (int v = 0; v < B::kVectors; ++v) {
      sums[v] = MulAdd(Broadcast(weight), block.Read(pixels + offset, v, end), sums[v]);
    }
  });
}

template <class T, class Out, class P = PrecisionOf<T>>
void SumBins(const BinRow<P> row, Source map, int channels, Out* out, int64_t bin_stride,
             bool stream) {
  for (int bin = 0; bin < row.bins; ++bin) {
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> sums[block.kVectors] = {};
      SumBin<T>(row, bin, map, block, sums);
      block.WriteAll(out + bin * bin_stride, sums, stream);
    });
  }
}

// One running sum in float32 would drift by a percent over a million taps.
template <class T, class P = PrecisionOf<T>>
void SumLongBins(const BinRow<P> row, Source map, int channels, T* out, int64_t bin_stride) {
  constexpr int kTapsPerPart = 512;
  const T *pixels = static_cast<const T*>(map.data), *end = static_cast<const T*>(map.end);
  for (int bin = 0; bin < row.bins; ++bin) {
    ForEachBlock<T, 4>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> totals[block.kVectors] = {}, parts[block.kVectors] = {};
      const auto flush = [&]() TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < block.kVectors; ++v) {
          totals[v] += parts[v];
          parts[v] = Vector<T>{};
        }
      };
      unsigned taps = 0;
      ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < block.kVectors; ++v) {
          parts[v] = MulAdd(Broadcast(weight), block.Read(pixels + offset, v, end), parts[v]);
        }
        if (++taps % kTapsPerPart == 0) flush();
      });
      flush();
      block.WriteAll(out + bin * bin_stride, totals, false);
    });
  }
}

// Adds R rows to `line`, or with `fresh` starts it from them.
template <int R, class T, class P>
void BlendRows(const Tap<P>* rows, const T* pixels, const T* end, int length, bool fresh, P* line) {
  Vector<T> weights[R];
  const T* starts[R];
  TF_ROIOPS_UNROLL
  for (int r = 0; r < R; ++r) {
    weights[r] = Broadcast(rows[r].weight);
    starts[r] = pixels + rows[r].offset;
  }
  ForEachBlock<T, 2>(length, [&](auto block) TF_ROIOPS_LAMBDA {
    TF_ROIOPS_UNROLL
    for (int v = 0; v < block.kVectors; ++v) {
      P* to = block.Start(line) + v * kLanes<T>;
      Vector<T> sum = fresh ? Vector<T>{} : Load(to);
      TF_ROIOPS_UNROLL
      for (int r = 0; r < R; ++r) sum = MulAdd(weights[r], block.Read(starts[r], v, end), sum);
      Store(to, sum);
    }
  });
}

template <class T, class P = PrecisionOf<T>>
void Gather(const BinRow<P>& row, Source map, int channels, void* out, int64_t bin_stride,
            bool stream) {
  if (!row.stretch_length || row.row_count < 2) {
    if (int64_t{row.row_count} * row.starts[row.bins] > int64_t{4096} * row.bins) {
      return SumLongBins(row, map, channels, static_cast<T*>(out), bin_stride);
    }
    return SumBins<T>(row, map, channels, static_cast<T*>(out), bin_stride, stream);
  }
  static constexpr decltype(&BlendRows<1, T, P>) kBlend[] = {
      BlendRows<1, T, P>, BlendRows<2, T, P>, BlendRows<3, T, P>, BlendRows<4, T, P>};
  alignas(64) P line[kLongestStretch + kWidestVector];
  for (int r = 0; r < row.row_count; r += 4) {
    kBlend[Min(row.row_count - r, 4) - 1](
        row.rows + r, static_cast<const T*>(map.data) + row.stretch_start,
        static_cast<const T*>(map.end), row.stretch_length, r == 0, line);
  }
  const Tap<P> only_row{-row.stretch_start, 1};
  SumBins<P>({&only_row, 1, row.columns, row.starts, row.bins},
             {line, line + row.stretch_length + kWidestVector}, channels, static_cast<T*>(out),
             bin_stride, stream);
}

// One vector of a bin whose channels are spread out.
template <class T, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE Vector<T> SumStrided(const BinRow<P>& row, int bin, const T* pixels,
                                      int64_t channel_stride, int count) {
  Vector<T> sum{};
  ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
    const auto channel = [&](int lane) TF_ROIOPS_LAMBDA {
      return pixels[offset + Min(lane, count - 1) * channel_stride];
    };
    Vector<T> values;
    if constexpr (sizeof(T) == sizeof(P)) {
      TF_ROIOPS_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane) values[lane] = channel(lane);
    } else {
      HalfWords halves;
      TF_ROIOPS_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane) halves[lane] = channel(lane).bits;
      values = Load(reinterpret_cast<const T*>(&halves));
    }
    sum = MulAdd(Broadcast(weight), values, sum);
  });
  return sum;
}

template <class T, class P = PrecisionOf<T>>
void GatherStrided(const BinRow<P>& row, Source map, int64_t channel_stride, int channels,
                   void* out, int64_t bin_stride) {
  for (int first = 0; first < channels; first += kLanes<T>) {
    const T* pixels = static_cast<const T*>(map.data) + first * channel_stride;
    for (int bin = 0; bin < row.bins; ++bin) {
      StoreFirst(static_cast<T*>(out) + bin * bin_stride + first,
                 SumStrided(row, bin, pixels, channel_stride, channels - first), channels - first);
    }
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
      block.Prefetch(from, grad.ahead);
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

// Both branches add the same numbers in the same order.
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

namespace TF_ROIOPS_ISA {

template <class P>
AverageKernels<P> MakeAverageKernels(DType dtype) {
  return WithElementType<P>(dtype, [](auto element) {
    using T = decltype(element);
    return AverageKernels<P>{Gather<T>, GatherStrided<T>, Scatter<T>, Dot<T>};
  });
}
template AverageKernels<float> MakeAverageKernels(DType);
template AverageKernels<double> MakeAverageKernels(DType);

}  // namespace TF_ROIOPS_ISA
}  // namespace tf_roiops::cpu
