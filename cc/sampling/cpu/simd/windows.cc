#include "cc/sampling/cpu/simd/windows.h"

#include "cc/cpu/simd/blocks.h"
#include "cc/cpu/simd/gather.h"
#include "cc/sampling/cpu/simd/locate_windows.h"

namespace tf_roiops::sampling::cpu {
namespace {

template <class P>
TF_ROIOPS_INLINE Mask<P> UsedBits(const Windows<P>& windows, int at) {
  return __builtin_convertvector(LoadBits<typename AllLanes<P>::Int>(windows.used + at), Mask<P>);
}

// Gives values[column * kDepth + channel] for one row of a vector of windows. A pixel that is not
// used is 0, whatever the map holds there. The lowest bits of `used` are this row's.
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
  for (int at = 0, count = windows.count, rows = shape.rows; at < count; at += kLanes<T>) {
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
      StoreTuples<kDepth>(out + at * kDepth, sums, count - at);
      continue;
    }
    TF_ROIOPS_UNROLL
    for (int c = 0; c < kDepth; ++c) StoreFirst(out + c * channel_stride + at, sums[c], count - at);
  }
}

template <class T, int kDepth, int kTaps, class P = PrecisionOf<T>>
void DifferentiateWith(const WindowShape<P>& shape, const Windows<P>& windows, const T* image,
                       P* of_positions) {
  const bool volume = kTaps == 2 && shape.axes == 3;
  for (int at = 0, count = windows.count, rows = shape.rows; at < count; at += kLanes<T>) {
    Vector<T> grads[kDepth], slopes[3] = {};
    LoadTuples<kDepth>(windows.grads + at * kDepth, windows.grads + (at + kLanes<T>)*kDepth, grads);
    Mask<T> used = UsedBits(windows, at);
    for (int row = 0; row < rows; ++row, used >>= kTaps) {
      Vector<T> values[kTaps * kDepth], level{}, along{};
      ReadRow<kDepth, kTaps>(image + int64_t{shape.row_offsets[row]} * kDepth, windows.element + at,
                             used, values);
      TF_ROIOPS_UNROLL
      for (int column = 0; column < kTaps; ++column) {
        Vector<T> dot = grads[0] * values[column * kDepth];
        TF_ROIOPS_UNROLL
        for (int c = 1; c < kDepth; ++c) dot = MulAdd(grads[c], values[column * kDepth + c], dot);
        level = MulAdd(Load(windows.column_weight[column] + at), dot, level);
        along = MulAdd(Load(windows.column_slope[column] + at), dot, along);
      }
      slopes[0] = MulAdd(Load(windows.row_weight[row] + at), along, slopes[0]);
      slopes[1] = MulAdd(Load(windows.row_slope[0][row] + at), level, slopes[1]);
      if (volume) slopes[2] = MulAdd(Load(windows.row_slope[1][row] + at), level, slopes[2]);
    }
    if (volume) {
      StoreTuples<3>(of_positions + 3 * at, slopes, count - at);
      continue;
    }
    const bool flow = shape.flow_width;
    const Vector<T> pair[] = {flow ? slopes[1] : slopes[0], flow ? slopes[0] : slopes[1]};
    StoreTuples<2>(of_positions + 2 * at, pair, count - at);
  }
}

template <class P>
Span Reach(const WindowShape<P>& shape, const Windows<P>& windows) {
  uint32_t least = ~0u, most = 0;
  for (int i = 0; i < windows.count; ++i) {
    const uint32_t unused = windows.used[i] ? 0 : ~0u;
    least = Min(least, windows.pixel[i] | unused);
    most = Max(most, windows.pixel[i] & ~unused);
  }
  if (least > most) return {0, 0};
  return {int(least), int(most) + shape.row_offsets[shape.rows - 1] + shape.taps};
}

template <class P, int kCount>
struct Few {
  typedef P Type __attribute__((vector_size(kCount * sizeof(P))));
};
template <class P>
struct Few<P, 1> {
  using Type = P;
};

// Adds one pixel at a time. Neighbouring samples share pixels, and a wider load would have to wait
// for the stores that it partly overlaps.
template <int kDepth, int kTaps, class P>
void SpreadWith(const WindowShape<P>& shape, const Windows<P>& windows, Span band, P* sums) {
  using Int = typename AllLanes<P>::Int;
  typedef uint32_t Unsigned __attribute__((vector_size(sizeof(Int))));
  constexpr int kPadded = PaddedSums(kDepth);
  using Pixel = typename Few<P, kPadded>::Type;
  const Unsigned spare = Unsigned{} + uint32_t(band.size());
  for (int at = 0, count = windows.count, rows = shape.rows; at < count; at += kLanes<P>) {
    Int used = LoadBits<Int>(windows.used + at);
    for (int row = 0; row < rows; ++row, used >>= kTaps) {
      const Unsigned first =
          LoadBits<Unsigned>(windows.pixel + at) + uint32_t(shape.row_offsets[row] - band.begin);
      alignas(64) uint32_t places[kTaps][kLanes<P>];
      alignas(64) P weights[kTaps][kLanes<P>];
      Int in_band{};
      TF_ROIOPS_UNROLL
      for (int column = 0; column < kTaps; ++column) {
        const Unsigned pixel = (used & 1 << column) != 0 ? first + column : spare;
        const Unsigned place = pixel < spare ? pixel : spare;
        in_band |= Int(place - spare);
        StoreBits(places[column], place * kPadded);
        Vector<P> weight =
            Load(windows.column_weight[column] + at) * Load(windows.row_weight[row] + at);
        if (kDepth == 1) weight *= Load(windows.grads + at);
        Store(weights[column], weight);
      }
      // Makes the lanes come from memory, which is cheaper than taking them out of registers.
      asm volatile("" : : "r"(places), "r"(weights) : "memory");
      const auto add = [&](int lane) TF_ROIOPS_LAMBDA {
        Pixel grad;
        __builtin_memcpy(&grad, windows.grads + (at + lane) * kDepth, sizeof grad);
        TF_ROIOPS_UNROLL
        for (int column = 0; column < kTaps; ++column) {
          Pixel& sum = *reinterpret_cast<Pixel*>(sums + places[column][lane]);
          if constexpr (kDepth == 1) {
            sum += weights[column][lane];
          } else {
            sum += weights[column][lane] * grad;
          }
        }
      };
      uint32_t lanes = NegativeLanes(in_band) & ((1u << Min(count - at, kLanes<P>)) - 1);
      if (lanes == (1u << kLanes<P>)-1) {
        TF_ROIOPS_UNROLL
        for (int lane = 0; lane < kLanes<P>; ++lane) add(lane);
      } else {
        for (; lanes; lanes &= lanes - 1) add(__builtin_ctz(lanes));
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
  WithWindow(shape, [&](auto depth, auto taps) {
    BlendWith<T, depth.value, taps.value>(shape, windows, static_cast<const T*>(image),
                                          static_cast<OutputOf<T>*>(out), channel_stride);
  });
}

template <class T, class P = PrecisionOf<T>>
void Differentiate(const WindowShape<P>& shape, const Windows<P>& windows, const void* image,
                   P* of_positions) {
  WithWindow(shape, [&](auto depth, auto taps) {
    // A rule that reads one pixel has no slopes.
    if constexpr (decltype(taps)::value > 1) {
      DifferentiateWith<T, depth.value, taps.value>(shape, windows, static_cast<const T*>(image),
                                                    of_positions);
    }
  });
}

template <class P>
void Spread(const WindowShape<P>& shape, const Windows<P>& windows, Span band, P* sums) {
  WithWindow(shape, [&](auto depth, auto taps) {
    SpreadWith<depth.value, taps.value>(shape, windows, band, sums);
  });
}

}  // namespace

template <class P>
template <InstructionSet>
WindowKernels<P> WindowKernels<P>::For(DType dtype) {
  return WithMapType<P>(dtype, [](auto element) {
    using T = decltype(element);
    return WindowKernels<P>{LocateWindows<P>, Blend<T>, Differentiate<OutputOf<T>>, Reach<P>,
                            Spread<P>};
  });
}
TF_ROIOPS_INSTANTIATE(WindowKernels);

}  // namespace tf_roiops::sampling::cpu
