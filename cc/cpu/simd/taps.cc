#include "cc/cpu/simd/taps.h"

#include "cc/cpu/simd/blocks.h"
#include "cc/cpu/simd/reduce.h"

namespace tf_roiops::cpu {
namespace {

void FindAddresses(const int32_t* rows, int count, const RowPlaces& given, intptr_t* addresses) {
  const RowPlaces places = given;
  for (int i = 0; i < count; i += kLanes<double>) {
    const Longs row = LoadAsLongs(rows + i) - places.begin;
    const Longs address = WideProduct(row, Longs{} + places.stride_bytes) + places.first;
    const Longs safe = address > places.last_whole ? address + places.to_copy : address;
    using Unsigned = uint64_t __attribute__((vector_size(kVectorBytes)));
    StoreBits(addresses + i,
              Unsigned(row) < uint64_t(places.count) ? safe : Longs{} + places.missing_row);
  }
}

// Prefetches the row of a later sample. Rows shorter than a cache line gain nothing from that.
template <class T, class B>
TF_ROIOPS_INLINE void PrefetchAhead(B block, const intptr_t* address) {
  constexpr int kBytes = B::kChannels * sizeof(T);
  if (kBytes >= 64) block.template Prefetch<T>(address[kBytes < 256 ? kSpareAddresses : 4]);
}

// How many rows, from the first, may be written with whole vectors. What such a vector writes past
// its row's end is overwritten by the rows that follow.
template <class B>
TF_ROIOPS_INLINE int WholeRows(B shape, int rows, int depth, OutputRows out) {
  if (shape.tail == B::kWidth) return rows;
  return out.stride == depth ? rows - int(CeilDiv(B::kWidth - shape.tail, depth)) : 0;
}

// Blends kCorners pixels in each step. kSingleSample: each output has one sample of that many
// corners, so there are no inner loops.
template <class T, class Out, int kCorners, bool kSingleSample, class B, class P = PrecisionOf<T>>
__attribute__((noinline)) void BlendBlocks(const Taps<P> taps, const OutputRows out, B shape) {
  // With few vectors, two separate sums keep one multiply-add from waiting for the last.
  constexpr int kChains = kCorners > 1 && !kSingleSample && B::kVectors < 3 ? 2 : 1;
  const int whole_rows = WholeRows(shape, taps.rows, taps.depth, out);
  const int64_t pitch = taps.pitch, points = kSingleSample ? 1 : taps.points;
  const int64_t entries = (kSingleSample ? kCorners : taps.corners) * pitch;
  for (int64_t row = 0; row < taps.rows; ++row) {
    Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
      Vector<T> sums[kChains][B::kVectors] = {};
      int64_t corner = 0;
      do {
        int64_t point = 0;
        do {
          TF_ROIOPS_UNROLL
          for (int c = 0; c < kCorners; ++c) {
            const int64_t at = corner + c * pitch + row * points + point;
            PrefetchAhead<T>(block, taps.addresses + at);
            TF_ROIOPS_UNROLL
            for (int v = 0; v < B::kVectors; ++v) {
              Vector<T>& sum = sums[c % kChains][v];
              sum = MulAdd(Broadcast(taps.weights[at]),
                           block.template ReadPadded<T>(taps.addresses[at], v), sum);
            }
          }
        } while (++point < points);
      } while (!kSingleSample && (corner += kCorners * pitch) < entries);
      TF_ROIOPS_UNROLL
      for (int v = 0; v < B::kVectors * (kChains - 1); ++v) sums[0][v] += sums[kChains - 1][v];
      block.Write(static_cast<Out*>(out.data) + row * out.stride, sums[0], out.stream,
                  row < whole_rows);
    });
  }
}

template <class T, class Out, class P = PrecisionOf<T>>
void Blend(const Taps<P>& taps, OutputRows out) {
  ForEachBlockShape<T>(taps.depth, [&](auto shape) {
    if (taps.corners * taps.points == 1) return BlendBlocks<T, Out, 1, true>(taps, out, shape);
    if (taps.corners == 1) return BlendBlocks<T, Out, 1, false>(taps, out, shape);
    if (taps.corners * taps.points == 4) return BlendBlocks<T, Out, 4, true>(taps, out, shape);
    BlendBlocks<T, Out, 4, false>(taps, out, shape);
  });
}

// Takes four samples at a time, so that StoreFourSums can add up their lanes together. With `add`,
// the results are added to `dots`, which holds those of another shape of block.
template <class T, class Grad, class B, class P = PrecisionOf<T>>
__attribute__((noinline)) void DotBlocks(const Taps<P> taps, const intptr_t* grads, P* dots,
                                         B shape, bool add) {
  for (int64_t i = 0; i < taps.rows * taps.points; i += 4) {
    for (int64_t at = i; at < taps.corners * taps.pitch; at += taps.pitch) {
      Vector<T> sums[4] = {};
      Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int n = 0; n < 4; ++n) {
          PrefetchAhead<T>(block, taps.addresses + at + n);
          TF_ROIOPS_UNROLL
          for (int v = 0; v < B::kVectors; ++v) {
            const Vector<T> sum = MulAdd(block.template ReadPadded<T>(taps.addresses[at + n], v),
                                         block.template ReadPadded<Grad>(grads[i + n], v), sums[n]);
            sums[n] = v < B::kVectors - 1 ? sum : FirstOr<T>(sum, shape.tail, sums[n]);
          }
        }
      });
      P earlier[4];
      if (add) __builtin_memcpy(earlier, dots + at, sizeof earlier);
      StoreFourSums<B::kWidth>(dots + at, sums);
      for (int n = 0; add && n < 4; ++n) dots[at + n] += earlier[n];
    }
  }
}

template <class T, class Grad, class P = PrecisionOf<T>>
void Dot(const Taps<P>& taps, const intptr_t* grads, P* dots) {
  int visits = 0;
  ForEachBlockShape<T>(taps.depth,
                       [&](auto shape) { DotBlocks<T, Grad>(taps, grads, dots, shape, visits++); });
}

template <class T, int kCorners, class B, class P = PrecisionOf<T>>
__attribute__((noinline)) void ScatterBlocks(const Taps<P> taps, const intptr_t* grads,
                                             const int* samples, int count, B shape) {
  const int64_t pitch = taps.pitch, entries = taps.corners * pitch;
  for (int n = 0; n < count; ++n) {
    const int64_t i = samples[n];
    Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
      if (B::kVectors == 4) block.template Prefetch<T>(grads[samples[Min(n + 4, count - 1)]]);
      Vector<T> values[B::kVectors];
      TF_ROIOPS_UNROLL
      for (int v = 0; v < B::kVectors; ++v) values[v] = block.template ReadPadded<T>(grads[i], v);
      int64_t at = i;
      do {
        TF_ROIOPS_UNROLL
        for (int c = 0; c < kCorners; ++c, at += pitch) {
          P* sums = reinterpret_cast<P*>(taps.addresses[at]) + block.first;
          const Vector<T> weight = Broadcast(taps.weights[at]);
          TF_ROIOPS_UNROLL
          for (int v = 0; v < B::kVectors; ++v, sums += B::kWidth) {
            StoreLow<B::kWidth>(sums, MulAdd(weight, values[v], LoadLow<B::kWidth>(sums)));
          }
        }
      } while (at < entries);
    });
  }
}

template <class T, class P = PrecisionOf<T>>
void Scatter(const Taps<P>& taps, const intptr_t* grads, const int* samples, int count) {
  ForEachBlockShape<T>(taps.depth, [&](auto shape) {
    if (taps.corners == 1) return ScatterBlocks<T, 1>(taps, grads, samples, count, shape);
    ScatterBlocks<T, 4>(taps, grads, samples, count, shape);
  });
}

template <class T, class P = PrecisionOf<T>>
void Unpad(const P* sums, int rows, int depth, OutputRows out) {
  const int64_t padded = PaddedDepth(depth);
  ForEachBlockShape<T>(depth, [&](auto shape) TF_ROIOPS_LAMBDA {
    using B = decltype(shape);
    const int whole_rows = WholeRows(shape, rows, depth, out);
    for (int64_t row = 0; row < rows; ++row) {
      Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
        Vector<T> values[B::kVectors];
        TF_ROIOPS_UNROLL
        for (int v = 0; v < B::kVectors; ++v) {
          values[v] = block.ReadPadded(sums + row * padded, v);
        }
        block.Write(static_cast<T*>(out.data) + row * out.stride, values, out.stream,
                    row < whole_rows);
      });
    }
  });
}

}  // namespace

template <class P>
template <InstructionSet>
TapKernels<P> TapKernels<P>::For(DType dtype) {
  return WithMapType<P>(dtype, [](auto element) {
    using T = decltype(element);
    using Out = OutputOf<T>;
    return TapKernels<P>{FindAddresses, Blend<T, Out>, Blend<T, P>, Dot<Out, Out>,
                         Dot<Out, P>,   Scatter<Out>,  Unpad<Out>};
  });
}
TF_ROIOPS_INSTANTIATE(TapKernels);

}  // namespace tf_roiops::cpu
