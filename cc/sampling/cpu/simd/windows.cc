#include "cc/sampling/cpu/simd/windows.h"

#include "cc/cpu/simd/blocks.h"
#include "cc/cpu/simd/gather.h"
#include "cc/cpu/simd/reduce.h"
#include "cc/sampling/cpu/simd/locate_windows.h"

namespace tf_roiops::sampling::cpu {
namespace {

template <class P>
TF_ROIOPS_INLINE Mask<P> UsedBits(const Windows<P>& windows, int at) {
  return __builtin_convertvector(LoadBits<typename AllLanes<P>::Int>(windows.used + at), Mask<P>);
}

// Calls visit(at) with the first sample of each vector that has windows.
template <class P, class Visit>
TF_ROIOPS_INLINE void ForEachVector(const Windows<P>& windows, Visit visit) {
  for (int i = 0; i < windows.stretch_count; ++i) {
    const Span stretch = windows.stretches[i];
    for (int at = stretch.begin; at < stretch.end; at += kLanes<P>) visit(at);
  }
}

// Reads one row of a vector of windows into values[column * kDepth + channel]. A pixel that is not
// used becomes 0, even if the map holds NaN there. The lowest bits of `used` must be this row's.
template <int kDepth, int kTaps, class T>
TF_ROIOPS_INLINE void ReadRow(const T* row, const uint32_t* elements, Mask<T> used,
                              Vector<T>* values) {
  GatherRuns<kTaps * kDepth>(row, elements, values);
  TF_ROIOPS_UNROLL
  for (int e = 0; e < kTaps * kDepth; ++e)
    values[e] = (used & 1 << e / kDepth) != 0 ? values[e] : Vector<T>{};
}

template <class T, int kDepth, int kTaps, class P = PrecisionOf<T>>
void BlendWith(const WindowShape<P>& shape, const Windows<P>& windows, const T* image,
               OutputOf<T>* out, int64_t channel_stride) {
  const int count = windows.count, rows = shape.rows;
  ForEachVector(windows, [&](int at) TF_ROIOPS_LAMBDA {
    Vector<T> sums[kDepth] = {};
    Mask<T> used = UsedBits(windows, at);
    for (int row = 0; row < rows; ++row, used >>= kTaps) {
      Vector<T> values[kTaps * kDepth];
      ReadRow<kDepth, kTaps>(image + int64_t{shape.row_offsets[row]} * kDepth, windows.element + at,
                             used, values);
      TF_ROIOPS_UNROLL
      for (int column = 0; column < kTaps; ++column) {
        const Vector<T> weight =
            Load(windows.column_weight[column] + at) * Load(windows.row_weight[row] + at);
        TF_ROIOPS_UNROLL
        for (int c = 0; c < kDepth; ++c)
          sums[c] = MulAdd(weight, values[column * kDepth + c], sums[c]);
      }
    }
    if (kDepth == 1 || !channel_stride) {
      // The output is prefetched here, because `locate` already keeps the memory busy.
      const uintptr_t ahead = uintptr_t(out) + (at + 64) * kDepth * sizeof(*out);
      TF_ROIOPS_UNROLL
      for (std::size_t byte = 0; byte < kLanes<T> * kDepth * sizeof(*out); byte += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(ahead + byte));
      return StoreTuples<kDepth>(out + at * kDepth, sums, count - at);
    }
    TF_ROIOPS_UNROLL
    for (int c = 0; c < kDepth; ++c) StoreFirst(out + c * channel_stride + at, sums[c], count - at);
  });
}

// Within each row, the pixels' dots with the gradient are summed twice: with the columns' weights
// and with their slopes. The second sum, times the row's weight, goes to the gradient of x. The
// first, times the row's slopes, goes to the gradients of y and z.
template <class T, int kDepth, int kTaps, class P = PrecisionOf<T>>
void DifferentiateWith(const WindowShape<P>& shape, const Windows<P>& windows, const T* image,
                       P* position_grad) {
  const bool volume = kTaps == 2 && shape.axes == 3;
  const int count = windows.count, rows = shape.rows;
  ForEachVector(windows, [&](int at) TF_ROIOPS_LAMBDA {
    Vector<T> grads[kDepth], slopes[3] = {};
    LoadTuples<kDepth>(windows.grads + at * kDepth, windows.grads + (at + kLanes<T>)*kDepth, grads);
    Mask<T> used = UsedBits(windows, at);
    for (int row = 0; row < rows; ++row, used >>= kTaps) {
      Vector<T> values[kTaps * kDepth], weighted{}, sloped{};
      ReadRow<kDepth, kTaps>(image + int64_t{shape.row_offsets[row]} * kDepth, windows.element + at,
                             used, values);
      TF_ROIOPS_UNROLL
      for (int column = 0; column < kTaps; ++column) {
        Vector<T> dot = grads[0] * values[column * kDepth];
        TF_ROIOPS_UNROLL
        for (int c = 1; c < kDepth; ++c) dot = MulAdd(grads[c], values[column * kDepth + c], dot);
        weighted = MulAdd(Load(windows.column_weight[column] + at), dot, weighted);
        sloped = MulAdd(Load(windows.column_slope[column] + at), dot, sloped);
      }
      slopes[0] = MulAdd(Load(windows.row_weight[row] + at), sloped, slopes[0]);
      slopes[1] = MulAdd(Load(windows.row_slope[0][row] + at), weighted, slopes[1]);
      if (volume) slopes[2] = MulAdd(Load(windows.row_slope[1][row] + at), weighted, slopes[2]);
    }
    if (volume) return StoreTuples<3>(position_grad + 3 * at, slopes, count - at);
    // A flow has its coordinates in the order (y, x).
    const bool flow = shape.flow_width;
    const Vector<T> pair[] = {flow ? slopes[1] : slopes[0], flow ? slopes[0] : slopes[1]};
    StoreTuples<2>(position_grad + 2 * at, pair, count - at);
  });
}

// Writes the gradient that each position of a chunk has if it is off the map. Its pixels are zeros
// there, so that is 0, or NaN if the sample's own gradient is not finite. The samples that have
// windows overwrite theirs later.
template <class P>
void DifferentiateOffMap(const WindowShape<P>& shape, const Windows<P>& windows, P* position_grad) {
  __builtin_memset(position_grad, 0, windows.count * shape.axes * sizeof(P));
  const int elements = windows.count * shape.depth;
  Mask<P> bad{};
  for (int e = 0; e < elements; e += kLanes<P>) bad |= Load(windows.grads + e) * 0 != 0;
  if (!NegativeLanes(bad)) return;
  for (int i = 0; i < windows.count; ++i) {
    P nan_if_bad = 0;
    for (int c = 0; c < shape.depth; ++c) nan_if_bad += windows.grads[i * shape.depth + c] * 0;
    for (int axis = 0; axis < shape.axes; ++axis) position_grad[i * shape.axes + axis] = nan_if_bad;
  }
}

template <class P>
Span Reach(const WindowShape<P>& shape, const Windows<P>& windows) {
  uint32_t least = ~0u, most = 0;
  for (int s = 0; s < windows.stretch_count; ++s) {
    for (int i = windows.stretches[s].begin; i < windows.stretches[s].end; ++i) {
      const uint32_t unused = windows.used[i] ? 0 : ~0u;
      least = Min(least, windows.pixel[i] | unused);
      most = Max(most, windows.pixel[i] & ~unused);
    }
  }
  if (least > most) return {0, 0};
  return {int(least), int(most) + shape.row_offsets[shape.rows - 1] + shape.taps};
}

template <class P, int kCount>
struct ShortVector {
  typedef P Type __attribute__((vector_size(kCount * sizeof(P))));
};
template <class P>
struct ShortVector<P, 1> {
  using Type = P;
};

// Takes one row of all windows at a time, in two steps. The first works on vectors of samples. It
// multiplies weights by gradients, and transposes the products into `terms`, so that each sample's
// lie together in pieces of up to 16 bytes. The second adds each sample's pieces to the sums.
//
// Neighbouring samples add to overlapping runs, and a load that partly overlaps a recent store has
// to wait for it. So the second step takes the first lane of every vector, then the second lane,
// and so on.
template <int kDepth, int kTaps, class P>
void ScatterWith(const WindowShape<P>& shape, const Windows<P>& windows, Span band, P* sums) {
  using Int = typename AllLanes<P>::Int;
  typedef uint32_t Unsigned __attribute__((vector_size(sizeof(Int))));
  constexpr int kPadded = PaddedSums(kDepth), kRun = kTaps * kPadded, kWidth = kLanes<P>;
  constexpr int kPiece = kRun * sizeof(P) < 16 ? kRun : 16 / sizeof(P);
  using Piece = typename ShortVector<P, kPiece>::Type;
  alignas(64) uint32_t places[kWindowsInChunk];
  alignas(64) P terms[kWindowsInChunk * kRun];
  // A row that starts up to kTaps - 1 pixels before the band still reaches it, so places are
  // counted from there.
  const uint32_t reaching = band.size() + kTaps - 1;
  sums -= (kTaps - 1) * kPadded;
  const int count = windows.count;
  for (int row = 0; row < shape.rows; ++row) {
    int vectors = 0;
    ForEachVector(windows, [&](int at) TF_ROIOPS_LAMBDA {
      const Int used = LoadBits<Int>(windows.used + at) >> row * kTaps & ((1 << kTaps) - 1);
      const Unsigned place = LoadBits<Unsigned>(windows.pixel + at) +
                             uint32_t(shape.row_offsets[row] - band.begin + kTaps - 1);
      const Int wanted =
          (used != 0) & (place < reaching) & (AllLanes<P>::ToInt(LaneIndices<P>()) < count - at);
      if (!NegativeLanes(wanted)) return;
      // Lanes that miss the band add to spare sums past its end. Vectors take different ones in
      // rotation, so that they do not wait for each other's stores.
      const uint32_t spare = reaching + (1 + vectors % 8) * kTaps;
      StoreBits(places + vectors * kWidth, (wanted ? place : Unsigned{} + spare) * kPadded);
      Vector<P> grads[kDepth], run[kRun] = {};
      LoadTuples<kDepth>(windows.grads + at * kDepth, windows.grads + (at + kWidth) * kDepth,
                         grads);
      TF_ROIOPS_UNROLL
      for (int column = 0; column < kTaps; ++column) {
        const Vector<P> weight =
            Load(windows.column_weight[column] + at) * Load(windows.row_weight[row] + at);
        const Mask<P> reads = __builtin_convertvector(used & 1 << column, Mask<P>);
        TF_ROIOPS_UNROLL
        for (int c = 0; c < kDepth; ++c)
          run[column * kPadded + c] = reads != 0 ? weight * grads[c] : Vector<P>{};
      }
      TF_ROIOPS_UNROLL
      for (int first = 0; first < kRun; first += kPiece) TransposeRuns<1, kPiece>(run + first);
      TF_ROIOPS_UNROLL
      for (int e = 0; e < kRun; ++e) Store(terms + (vectors * kRun + e) * kWidth, run[e]);
      ++vectors;
    });
    for (int lane = 0; lane < kWidth; ++lane) {
      const P* term = terms + lane % kPiece * kWidth + lane / kPiece * kPiece;
      _Pragma("GCC unroll 4") for (int v = 0; v < vectors; ++v, term += kRun * kWidth) {
        P* to = sums + places[v * kWidth + lane];
        TF_ROIOPS_UNROLL
        for (int first = 0; first < kRun; first += kPiece) {
          StoreBits(to + first,
                    LoadBits<Piece>(to + first) + LoadBits<Piece>(term + first * kWidth));
        }
      }
    }
  }
}

template <int kValue>
struct Constant {
  static constexpr int value = kValue;
};

// Calls run(depth, taps), with both as Constants.
template <class P, class Run>
TF_ROIOPS_INLINE void WithWindow(const WindowShape<P>& shape, Run run) {
  const auto with_taps = [&](auto depth) TF_ROIOPS_LAMBDA {
    if (shape.taps == 2) return run(depth, Constant<2>{});
    shape.taps == 1 ? run(depth, Constant<1>{}) : run(depth, Constant<4>{});
  };
  if (shape.depth <= 2)
    return shape.depth == 1 ? with_taps(Constant<1>{}) : with_taps(Constant<2>{});
  shape.depth == 3 ? with_taps(Constant<3>{}) : with_taps(Constant<4>{});
}

template <class T, class P = PrecisionOf<T>>
void Blend(const WindowShape<P>& shape, const Windows<P>& windows, const void* image, void* out,
           int64_t channel_stride) {
  // Skipped samples keep these zeros.
  if (windows.skips_samples()) {
    const int planes = channel_stride ? shape.depth : 1;
    for (int c = 0; c < planes; ++c) {
      __builtin_memset(static_cast<OutputOf<T>*>(out) + c * channel_stride, 0,
                       windows.count * (channel_stride ? 1 : shape.depth) * sizeof(OutputOf<T>));
    }
  }
  WithWindow(shape, [&](auto depth, auto taps) {
    BlendWith<T, depth.value, taps.value>(shape, windows, static_cast<const T*>(image),
                                          static_cast<OutputOf<T>*>(out), channel_stride);
  });
}

template <class T, class P = PrecisionOf<T>>
void Differentiate(const WindowShape<P>& shape, const Windows<P>& windows, const void* image,
                   P* position_grad) {
  if (windows.skips_samples()) DifferentiateOffMap(shape, windows, position_grad);
  WithWindow(shape, [&](auto depth, auto taps) {
    // A rule that reads one pixel has no slopes.
    if constexpr (decltype(taps)::value > 1) {
      DifferentiateWith<T, depth.value, taps.value>(shape, windows, static_cast<const T*>(image),
                                                    position_grad);
    }
  });
}

template <class P>
void Scatter(const WindowShape<P>& shape, const Windows<P>& windows, Span band, P* sums) {
  if (!windows.stretch_count) return;
  WithWindow(shape, [&](auto depth, auto taps) {
    ScatterWith<depth.value, taps.value>(shape, windows, band, sums);
  });
}

}  // namespace

template <class P>
template <InstructionSet>
WindowKernels<P> WindowKernels<P>::For(DType dtype) {
  return WithMapType<P>(dtype, [](auto element) {
    using T = decltype(element);
    return WindowKernels<P>{LocateWindows<P>, Blend<T>, Differentiate<OutputOf<T>>, Reach<P>,
                            Scatter<P>};
  });
}
TF_ROIOPS_INSTANTIATE(WindowKernels);

}  // namespace tf_roiops::sampling::cpu
