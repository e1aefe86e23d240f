// Sums a bin directly: every row tap is crossed with every column tap, and the pixel there is added
// with the product of their weights. This works for any bin. It is part of average.cc.
#pragma once

#include "cc/boxes/cpu/simd/average.h"
#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::boxes::cpu {
namespace {

// Eight independent sums hide the latency of a multiply-add.
constexpr int kBlockVectors = 8;

// Calls visit(offset, weight) for each pixel that a bin reads.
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

// Adds one block of one bin's channels to `sums`.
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
      block.Write(out + bin * bin_stride, sums, stream);
    });
  }
}

// Whether the row's bins read more than kLongBin pixels each, on average.
template <class P>
TF_ROIOPS_INLINE bool HasLongBins(const BinRow<P>& row) {
  return int64_t{row.row_count} * row.starts[row.bins] > kLongBin * row.bins;
}

// Cuts a long bin into parts, so that rounding errors do not pile up in one running sum. Calls
// add(part, sums) for each part, with N vectors of zeros, and adds the results to `totals`.
template <class T, int N, class Add, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE void SumInParts(const BinRow<P>& row, int bin, Vector<T>* totals, Add add) {
  constexpr int kTapsPerPart = 512;
  const int first = row.starts[bin], last = row.starts[bin + 1];
  const int height = kTapsPerPart / Clamp(last - first, 1, kTapsPerPart);
  for (int y = 0; y < row.row_count; y += height) {
    for (int x = first; x < last; x += kTapsPerPart) {
      const int starts[] = {x, x + Min(kTapsPerPart, last - x)};
      Vector<T> sums[N] = {};
      add(BinRow<P>{row.rows + y, Min(height, row.row_count - y), row.columns, starts, 1}, sums);
      TF_ROIOPS_UNROLL
      for (int v = 0; v < N; ++v) totals[v] += sums[v];
    }
  }
}

template <class T, class P = PrecisionOf<T>>
void SumLongBins(const BinRow<P> row, Source map, int channels, OutputOf<T>* out,
                 int64_t bin_stride) {
  for (int bin = 0; bin < row.bins; ++bin) {
    ForEachBlock<T, 4>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> totals[block.kVectors] = {};
      SumInParts<T, block.kVectors>(row, bin, totals,
                                    [&](const BinRow<P>& part, Vector<T>* sums)
                                        TF_ROIOPS_LAMBDA { SumBin<T>(part, 0, map, block, sums); });
      block.Write(out + bin * bin_stride, totals, false);
    });
  }
}

}  // namespace
}  // namespace tf_roiops::boxes::cpu
