// Applies the taps of one axis to runs of adjacent elements. A bin's weights are the product of
// those along its two axes, so two such blends make a bin: first of rows, then of columns.
// It is part of average.cc.
#pragma once

#include "cc/boxes/cpu/simd/bin_sums.h"

namespace tf_roiops::boxes::cpu {
namespace {

// Writes the weighted sum of R runs of `length` elements. Run r starts at origin + taps[r].offset.
template <int R, class T, class Out, class P>
TF_ROIOPS_INLINE void BlendFew(const Tap<P>* taps, int64_t origin, Source map, int length, Out* out,
                               bool stream) {
  Vector<T> weights[R];
  const T *runs[R], *end = static_cast<const T*>(map.end);
  TF_ROIOPS_UNROLL
  for (int r = 0; r < R; ++r) {
    weights[r] = Broadcast(taps[r].weight);
    runs[r] = static_cast<const T*>(map.data) + (origin + taps[r].offset);
  }
  ForEachBlock<T, 4>(length, [&](auto block) TF_ROIOPS_LAMBDA {
    Vector<T> sums[block.kVectors];
    TF_ROIOPS_UNROLL
    for (int r = 0; r < R; ++r) {
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) {
        const Vector<T> value = block.Read(runs[r], v, end);
        sums[v] = r ? MulAdd(weights[r], value, sums[v]) : weights[r] * value;
      }
    }
    block.Write(out, sums, stream);
  });
}

// The same for any number of taps. Most bins have two to four taps along an axis. BlendFew keeps
// that many in registers, so that its loop over channels only loads and multiplies.
template <class T, class Out, class P>
TF_ROIOPS_INLINE void Blend(const Tap<P>* taps, int count, int64_t origin, Source map, int length,
                            Out* out, bool stream) {
  if (count == 2) return BlendFew<2, T>(taps, origin, map, length, out, stream);
  if (count == 3) return BlendFew<3, T>(taps, origin, map, length, out, stream);
  if (count == 4) return BlendFew<4, T>(taps, origin, map, length, out, stream);
  const Tap<P> only_row{origin, 1};
  const int starts[] = {0, count};
  SumBins<T>(BinRow<P>{&only_row, 1, taps, starts, 1}, map, length, out, 0, stream);
}

}  // namespace
}  // namespace tf_roiops::boxes::cpu
