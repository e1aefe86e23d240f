// Cuts the padded rows of taps.h into stretches that stay in registers.
#pragma once

#include "cc/cpu/simd/taps.h"
#include "cc/cpu/simd/vector.h"

namespace tf_roiops::cpu {
namespace {

// `repeats` times N vectors of kCount lanes, from channel `first` on. The last of the vectors holds
// only `tail` channels.
template <int N, int kCount>
struct Stretch {
  static constexpr int kVectors = N, kWidth = kCount, kChannels = N * kCount;
  int first, repeats, tail;

  template <class T>
  static TF_ROIOPS_INLINE Vector<T> Read(intptr_t row, int channel, int v) {
    return LoadLow<kCount>(reinterpret_cast<const T*>(row) + channel + v * kCount);
  }

  // The rows from the start that may be written whole, as the next ones cover what runs over.
  TF_ROIOPS_INLINE int WholeRows(int rows, int depth, OutputRows out) const {
    if (tail == kCount) return rows;
    return out.stride == depth ? rows - int(CeilDiv(kCount - tail, depth)) : 0;
  }

  template <class T>
  TF_ROIOPS_INLINE void Write(T* to, const Vector<T>* vectors, bool whole, bool stream) const {
    if constexpr (kCount == kLanes<T>) {
      if (stream) {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < N; ++v) Stream(to + v * kCount, vectors[v]);
        return;
      }
    }
    TF_ROIOPS_UNROLL
    for (int v = 0; v < N; ++v) {
      if (whole || v < N - 1) {
        StoreLow<kCount>(to + v * kCount, vectors[v]);
      } else {
        StoreFirst(to + v * kCount, vectors[v], tail);
      }
    }
  }
};

// Covers the channels in at most two visits. The ragged end comes first, since it may run over.
template <class T, class Visit>
TF_ROIOPS_INLINE void ForEachStretch(int depth, Visit visit) {
  constexpr int kFull = kLanes<T>;
  if constexpr (kFull > 4) {
    if (depth <= 4) return visit(Stretch<1, 4>{0, 1, depth});
  }
  if constexpr (kFull > 8) {
    if (depth <= 8) return visit(Stretch<1, 8>{0, 1, depth});
  }
  const int repeats = depth / (4 * kFull), first = repeats * 4 * kFull, rest = depth - first;
  if (rest > 3 * kFull) {
    visit(Stretch<4, kFull>{first, 1, rest - 3 * kFull});
  } else if (rest > 2 * kFull) {
    visit(Stretch<3, kFull>{first, 1, rest - 2 * kFull});
  } else if (rest > kFull) {
    visit(Stretch<2, kFull>{first, 1, rest - kFull});
  } else if (rest) {
    visit(Stretch<1, kFull>{first, 1, rest});
  }
  if (repeats) visit(Stretch<4, kFull>{0, repeats, kFull});
}

// Calls visit(channel) for each repeat. Only the longest stretch has more than one.
template <class S, class Visit>
TF_ROIOPS_INLINE void Repeat(S stretch, Visit visit) {
  if constexpr (S::kVectors < 4) return visit(stretch.first);
  for (int i = 0; i < stretch.repeats; ++i) visit(stretch.first + i * S::kChannels);
}

template <class T, class S>
TF_ROIOPS_INLINE void Prefetch(intptr_t row, int channel) {
  TF_ROIOPS_UNROLL
  for (unsigned byte = 0; byte < S::kChannels * sizeof(T); byte += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(row + channel * sizeof(T) + byte));
  }
}

// Fetches the row of a later sample. Narrow rows share lines, and do not repay it.
template <class T, class S>
TF_ROIOPS_INLINE void PrefetchAhead(const intptr_t* address, int channel) {
  constexpr int kBytes = S::kChannels * sizeof(T);
  if (kBytes >= 64) Prefetch<T, S>(address[kBytes < 256 ? kSpareAddresses : 4], channel);
}

}  // namespace
}  // namespace tf_roiops::cpu
