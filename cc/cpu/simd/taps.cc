#include "cc/cpu/simd/taps.h"

#include "cc/cpu/simd/blocks.h"
#include "cc/cpu/simd/stretches.h"

namespace tf_roiops::cpu {
namespace {

void Find(const int32_t* rows, int count, const RowPlaces& given, intptr_t* addresses) {
  const RowPlaces places = given;
  for (int i = 0; i < count; i += kLanes<double>) {
    const Longs row = LoadAsLongs(rows + i) - places.begin;
    const Longs address = WideProduct(row, Longs{} + places.stride_bytes) + places.first;
    const Longs safe = address > places.last_whole ? address + places.to_copy : address;
    using Unsigned = uint64_t __attribute__((vector_size(kVectorBytes)));
    StoreBits(addresses + i,
              Unsigned(row) < uint64_t(places.count) ? safe : Longs{} + places.elsewhere);
  }
}

// Takes kCorners at a time. With kAlone those are all that a row has.
template <class T, class Out, int kCorners, bool kAlone, class S, class P = PrecisionOf<T>>
__attribute__((noinline)) void BlendStretch(const Taps<P> taps, const OutputRows out, S stretch) {
  constexpr int kChains = kCorners > 1 && !kAlone && S::kVectors < 3 ? 2 : 1;
  const int whole_rows = stretch.WholeRows(taps.rows, taps.depth, out);
  const int64_t pitch = taps.pitch, points = kAlone ? 1 : taps.points;
  const int64_t entries = (kAlone ? kCorners : taps.corners) * pitch;
  for (int64_t row = 0; row < taps.rows; ++row) {
    Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
      Vector<T> sums[kChains][S::kVectors] = {};
      int64_t corner = 0;
      do {
        int64_t point = 0;
        do {
          TF_ROIOPS_UNROLL
          for (int c = 0; c < kCorners; ++c) {
            const int64_t at = corner + c * pitch + row * points + point;
            PrefetchAhead<T, S>(taps.addresses + at, channel);
            TF_ROIOPS_UNROLL
            for (int v = 0; v < S::kVectors; ++v) {
              Vector<T>& sum = sums[c % kChains][v];
              sum = MulAdd(Broadcast(taps.weights[at]),
                           S::template Read<T>(taps.addresses[at], channel, v), sum);
            }
          }
        } while (++point < points);
      } while (!kAlone && (corner += kCorners * pitch) < entries);
      TF_ROIOPS_UNROLL
      for (int v = 0; v < S::kVectors * (kChains - 1); ++v) sums[0][v] += sums[kChains - 1][v];
      stretch.Write(static_cast<Out*>(out.data) + row * out.stride + channel, sums[0],
                    row < whole_rows, out.stream);
    });
  }
}

// Several rows to a vector. Away from borders all samples have their corners in the same pattern,
// and one address serves a sample. Both ways add the same numbers in the same order.
template <class T, int kCorners>
__attribute__((noinline)) void BlendPixelsOf(const Taps<float> taps, const int32_t* pixels,
                                             const RowPlaces places, T* out) {
  constexpr int kFull = kLanes<T>, kRows = kFull / 4;
  const Ints rows = LaneNumbers() >> 2, packed = FoursPackedTo(taps.depth);
  const int64_t pitch = taps.pitch, stride = places.stride_bytes;
  const uint32_t safe =
      Clamp<int64_t>((places.last_whole - places.first) / stride, 0, places.count);
  for (int64_t first = 0; first < taps.rows; first += kFull, pixels += kFull) {
    const auto blend = [&](auto address) TF_ROIOPS_LAMBDA {
      for (int row = 0, rest = taps.rows - first; row < Min(rest, kFull); row += kRows) {
        Floats sum{};
        TF_ROIOPS_UNROLL
        for (int corner = 0; corner < kCorners; ++corner) {
          const Floats weights = Permute(Load(taps.weights + corner * pitch + first), rows + row);
          sum = MulAdd(
              weights,
              LoadFours<T>([&](int i) TF_ROIOPS_LAMBDA { return address(corner, row + i); }), sum);
        }
        StoreFirst(out + (first + row) * taps.depth, Permute(sum, packed),
                   (rest - row) * taps.depth);
      }
    };
    const Words own = LoadBits<Words>(pixels);
    Ints irregular{};
    int64_t steps[kCorners];
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) {
      const Words there = LoadBits<Words>(pixels + corner * pitch);
      const int32_t step = pixels[corner * pitch] - pixels[0];
      irregular |= (there >= safe) | (there - own != uint32_t(step));
      steps[corner] = step * stride;
    }
    intptr_t addresses[kCorners][kFull];
    if (!SignBits(irregular)) {
      blend([&](int corner, int i)
                TF_ROIOPS_LAMBDA { return places.first + pixels[i] * stride + steps[corner]; });
      continue;
    }
    for (int corner = 0; corner < kCorners; ++corner) {
      Find(pixels + corner * pitch, kFull, places, addresses[corner]);
    }
    blend([&](int corner, int i) TF_ROIOPS_LAMBDA { return addresses[corner][i]; });
  }
}

template <class T, class P = PrecisionOf<T>>
void BlendPixels(const Taps<P>& taps, const int32_t* pixels, const RowPlaces& places, void* out) {
  if constexpr (sizeof(P) == 4) {
    const auto run = taps.corners == 1   ? BlendPixelsOf<T, 1>
                     : taps.corners == 4 ? BlendPixelsOf<T, 4>
                     : taps.corners == 8 ? BlendPixelsOf<T, 8>
                                         : BlendPixelsOf<T, 16>;
    run(taps, pixels, places, static_cast<T*>(out));
  }
}

template <class T, class Out, class P = PrecisionOf<T>>
void Blend(const Taps<P>& taps, OutputRows out) {
  ForEachStretch<T>(taps.depth, [&](auto stretch) {
    if (taps.corners == 1) return BlendStretch<T, Out, 1, false>(taps, out, stretch);
    if (taps.corners * taps.points == 4) return BlendStretch<T, Out, 4, true>(taps, out, stretch);
    BlendStretch<T, Out, 4, false>(taps, out, stretch);
  });
}

// Four samples at a time, whose lanes are added up together.
template <class T, class Grad, class S, class P = PrecisionOf<T>>
__attribute__((noinline)) void DotStretch(const Taps<P> taps, const intptr_t* grads, P* dots,
                                          S stretch, bool add) {
  for (int64_t i = 0; i < taps.rows * taps.points; i += 4) {
    for (int64_t at = i; at < taps.corners * taps.pitch; at += taps.pitch) {
      Vector<T> sums[4] = {};
      Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int n = 0; n < 4; ++n) {
          PrefetchAhead<T, S>(taps.addresses + at + n, channel);
          TF_ROIOPS_UNROLL
          for (int v = 0; v < S::kVectors; ++v) {
            const Vector<T> sum = MulAdd(S::template Read<T>(taps.addresses[at + n], channel, v),
                                         S::template Read<Grad>(grads[i + n], channel, v), sums[n]);
            sums[n] = v < S::kVectors - 1 ? sum : FirstOr<T>(sum, stretch.tail, sums[n]);
          }
        }
      });
      P earlier[4];
      if (add) __builtin_memcpy(earlier, dots + at, sizeof earlier);
      StoreFourSums<S::kWidth>(dots + at, sums);
      for (int n = 0; add && n < 4; ++n) dots[at + n] += earlier[n];
    }
  }
}

template <class T, class Grad, class P = PrecisionOf<T>>
void Dot(const Taps<P>& taps, const intptr_t* grads, P* dots) {
  int visits = 0;
  ForEachStretch<T>(
      taps.depth, [&](auto stretch) { DotStretch<T, Grad>(taps, grads, dots, stretch, visits++); });
}

template <class T, int kCorners, class S, class P = PrecisionOf<T>>
__attribute__((noinline)) void SpreadStretch(const Taps<P> taps, const intptr_t* grads,
                                             const int* samples, int count, S stretch) {
  const int64_t pitch = taps.pitch, entries = taps.corners * pitch;
  for (int n = 0; n < count; ++n) {
    const int64_t i = samples[n];
    Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
      if (S::kVectors == 4) Prefetch<T, S>(grads[samples[Min(n + 4, count - 1)]], channel);
      Vector<T> values[S::kVectors];
      TF_ROIOPS_UNROLL
      for (int v = 0; v < S::kVectors; ++v) values[v] = S::template Read<T>(grads[i], channel, v);
      int64_t at = i;
      do {
        TF_ROIOPS_UNROLL
        for (int c = 0; c < kCorners; ++c, at += pitch) {
          P* sums = reinterpret_cast<P*>(taps.addresses[at]) + channel;
          const Vector<T> weight = Broadcast(taps.weights[at]);
          TF_ROIOPS_UNROLL
          for (int v = 0; v < S::kVectors; ++v, sums += S::kWidth) {
            StoreLow<S::kWidth>(sums, MulAdd(weight, values[v], LoadLow<S::kWidth>(sums)));
          }
        }
      } while (at < entries);
    });
  }
}

template <class T, class P = PrecisionOf<T>>
void Spread(const Taps<P>& taps, const intptr_t* grads, const int* samples, int count) {
  ForEachStretch<T>(taps.depth, [&](auto stretch) {
    if (taps.corners == 1) return SpreadStretch<T, 1>(taps, grads, samples, count, stretch);
    SpreadStretch<T, 4>(taps, grads, samples, count, stretch);
  });
}

template <class T, class P = PrecisionOf<T>>
void Unpad(const P* sums, int rows, int depth, OutputRows out) {
  const int64_t padded = PaddedDepth(depth);
  ForEachStretch<T>(depth, [&](auto stretch) TF_ROIOPS_LAMBDA {
    using S = decltype(stretch);
    const int whole_rows = stretch.WholeRows(rows, depth, out);
    for (int64_t row = 0; row < rows; ++row) {
      Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
        Vector<T> values[S::kVectors];
        TF_ROIOPS_UNROLL
        for (int v = 0; v < S::kVectors; ++v) {
          values[v] = LoadLow<S::kWidth>(sums + row * padded + channel + v * S::kWidth);
        }
        stretch.Write(static_cast<T*>(out.data) + row * out.stride + channel, values,
                      row < whole_rows, out.stream);
      });
    }
  });
}

}  // namespace

template <class P>
template <InstructionSet>
TapKernels<P> TapKernels<P>::For(DType dtype) {
  return WithElementType<P>(dtype, [](auto element) {
    using T = decltype(element);
    return TapKernels<P>{Find,      Blend<T, T>, Blend<T, P>, BlendPixels<T>,
                         Dot<T, T>, Dot<T, P>,   Spread<T>,   Unpad<T>};
  });
}
TF_ROIOPS_INSTANTIATE(TapKernels);

}  // namespace tf_roiops::cpu
