// Crops of images with up to four channels, where one pixel would leave most of a vector empty.
// Rows are blended as whole slices, which fill the vectors. Along the columns each bin takes four
// lanes, so that a vector holds several bins. It is part of average.cc.
#pragma once

#include "cc/boxes/cpu/simd/blend.h"
#include "cc/cpu/simd/fours.h"

namespace tf_roiops::boxes::cpu {
namespace {

// Blends the rows into `line`, and then makes a vector of bins at a time from that.
template <class T, class P = PrecisionOf<T>>
void GatherThin(const BinRow<P>& row, const ThinColumns& given, Source map, int channels,
                void* out) {
  if constexpr (sizeof(P) == 4) {
    const ThinColumns columns = given;
    alignas(64) P line[kLongestSlice + 2 * kWidestVector];
    Blend<T>(row.rows, row.row_count, row.slice_start, map, row.slice_length, line, false);
    Store(line + row.slice_length, Floats{});
    const Ints packed = FoursPackedTo(channels);
    for (int64_t bin = 0, bins = row.bins; bin < bins; bin += kLanes<T> / 4) {
      Floats sum{};
      for (int64_t at = bin, tap = 0; tap < columns.taps; ++tap, at += columns.pitch) {
        const auto address = [&](int i) TF_ROIOPS_LAMBDA { return line + columns.offsets[at + i]; };
        sum = MulAdd(Load(columns.weights + 4 * at), LoadFours(address), sum);
      }
      StoreFirst(static_cast<OutputOf<T>*>(out) + bin * channels, Permute(sum, packed),
                 int(bins - bin) * channels);
    }
  }
}

// The reverse: adds the bins' gradients into `line`, and then adds that to each row of the sums.
template <class T, class P = PrecisionOf<T>>
void ScatterThin(const BinRow<P>& bins, BinGradients grad, int channels, P* sums) {
  if constexpr (sizeof(P) == 4) {
    const BinRow<P> row = bins;
    const T *from = static_cast<const T*>(grad.source.data),
            *end = static_cast<const T*>(grad.source.end);
    alignas(64) P line[kLongestSlice + kWidestVector];
    for (int i = 0; i < row.slice_length; i += kLanes<P>) Store(line + i, Floats{});
    const Tap<P>* x = row.columns;
    for (int bin = 0; bin < row.bins; ++bin, from += channels) {
      const Floats value = end - from >= 4 ? LoadLow<4>(from) : LoadBefore(from, end);
      for (const Tap<P>* stop = row.columns + row.starts[bin + 1]; x != stop; ++x) {
        P* to = line + (x->offset - row.slice_start);
        StoreLow<4>(to, MulAdd(Broadcast(x->weight), value, LoadLow<4>(to)));
      }
    }
    for (const Tap<P>* y = row.rows; y != row.rows + row.row_count; ++y) {
      P* to = sums + (y->offset + row.slice_start);
      const Floats weight = Broadcast(y->weight);
      for (int i = 0; i < row.slice_length; i += kLanes<P>) {
        Store(to + i, MulAdd(weight, Load(line + i), Load(to + i)));
      }
    }
  }
}

}  // namespace
}  // namespace tf_roiops::boxes::cpu
