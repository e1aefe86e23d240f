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

template <class T, class P = PrecisionOf<T>>
void Gather(const BinRow<P>& bins, Source map, int channels, void* out, int64_t bin_stride,
            bool stream) {
  const BinRow<P> row = bins;
  for (int bin = 0; bin < row.bins; ++bin) {
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> sums[block.kVectors] = {};
      SumBin<T>(row, bin, map, block, sums);
      block.WriteAll(static_cast<T*>(out) + bin * bin_stride, sums, stream);
    });
  }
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
void Scatter(const BinRow<P>& bins, Source grad, int64_t bin_stride, int channels, P* sums) {
  const BinRow<P> row = bins;
  const T* end = static_cast<const T*>(grad.end);
  for (int bin = 0; bin < row.bins; ++bin) {
    if (row.starts[bin] == row.starts[bin + 1]) continue;
    const T* from = static_cast<const T*>(grad.data) + bin * bin_stride;
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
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
