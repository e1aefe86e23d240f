// Rearranges the lanes of several vectors, in patterns that are known when compiling.
#pragma once

#include "cc/cpu/simd/partial.h"

// Picks lanes from two vectors laid end to end.
#ifdef __clang__
#define TF_ROIOPS_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TF_ROIOPS_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

namespace tf_roiops::cpu {
namespace {

// Interleaves runs of kRun lanes from `a` and `b`. Within every kSpan lanes it takes the lower half
// of each if kHalf is 0, and otherwise the upper half. So Zip<1, 4, 0> gives a0 b0 a1 b1. The
// recursion only builds the list of lane numbers.
template <int kRun, int kSpan, int kHalf, class V, int... kPlaces>
TF_ROIOPS_INLINE V Zip(V a, V b) {
  constexpr int kCount = sizeof a / sizeof a[0];
  if constexpr (sizeof...(kPlaces) < kCount) {
    return Zip<kRun, kSpan, kHalf, V, kPlaces..., sizeof...(kPlaces)>(a, b);
  } else {
    return TF_ROIOPS_SHUFFLE(
        a, b,
        (kPlaces / kRun % 2 * kCount + kPlaces / kSpan * kSpan + kHalf * kSpan / 2 +
         kPlaces % kSpan / (2 * kRun) * kRun + kPlaces % kRun)...);
  }
}

// Transposes a square of runs within every kSpan lanes. The square's rows are vectors[0],
// vectors[kRun] and so on. So TransposeRuns<1, 4> transposes each 4 x 4 block of four vectors.
template <int kRun, int kSpan, class V>
TF_ROIOPS_INLINE void TransposeRuns(V* vectors) {
  constexpr int kCount = kSpan / kRun;
  if constexpr (kCount > 1) {
    TF_ROIOPS_UNROLL
    for (int round = 1; round < kCount; round *= 2) {
      V zipped[kCount];
      TF_ROIOPS_UNROLL
      for (int i = 0; i < kCount / 2; ++i) {
        const V a = vectors[i * kRun], b = vectors[(i + kCount / 2) * kRun];
        zipped[2 * i] = Zip<kRun, kSpan, 0>(a, b);
        zipped[2 * i + 1] = Zip<kRun, kSpan, 1>(a, b);
      }
      TF_ROIOPS_UNROLL
      for (int i = 0; i < kCount; ++i) vectors[i * kRun] = zipped[i];
    }
  }
}

// Lane i of the result is lane Place::Of(i) of N vectors laid end to end.
template <class Place, int N, class V, int... kAll>
TF_ROIOPS_INLINE V Picked(const V* vectors) {
  constexpr int kCount = sizeof(V) / sizeof vectors[0][0];
  if constexpr (N == 1) {
    return vectors[0];
  } else if constexpr (sizeof...(kAll) < kCount) {
    return Picked<Place, N, V, kAll..., sizeof...(kAll)>(vectors);
  } else if constexpr (N == 2) {
    return TF_ROIOPS_SHUFFLE(vectors[0], vectors[1], (Place::Of(kAll) % (2 * kCount))...);
  } else {
    const V earlier = Picked<Place, N - 1>(vectors);
    return TF_ROIOPS_SHUFFLE(
        earlier, vectors[N - 1],
        (Place::Of(kAll) / kCount == N - 1 ? kCount + Place::Of(kAll) % kCount : kAll)...);
  }
}

// The places for Picked that turn N vectors of tuples (x0 y0 x1 y1 ...) into the vector of member
// number kPart (x0 x1 ...). With kInterleave, they turn N vectors of members into vector number
// kPart of the tuples.
template <class T, int N, int kPart, bool kInterleave>
struct Regrouping {
  static constexpr int Of(int lane) {
    const int flat = kPart * kLanes<T> + lane;
    return kInterleave ? flat % N * kLanes<T> + flat / N : lane * N + kPart;
  }
};

template <class T, int N, bool kInterleave, int kPart = 0>
TF_ROIOPS_INLINE void Regroup(const Vector<T>* from, Vector<T>* to) {
#if defined(TF_ROIOPS_AVX2)
  // For pairs, the compiler would take four permutes across the whole vector, which are slow.
  if constexpr (N == 2 && kLanes<T> == 8) {
    const auto exchange_halves = [](Floats a, Floats b, Floats* both) TF_ROIOPS_LAMBDA {
      both[0] = _mm256_permute2f128_ps(a, b, 0x20);
      both[1] = _mm256_permute2f128_ps(a, b, 0x31);
    };
    if (kInterleave)
      return exchange_halves(Zip<1, 4, 0>(from[0], from[1]), Zip<1, 4, 1>(from[0], from[1]), to);
    Floats halves[2];
    exchange_halves(from[0], from[1], halves);
    to[0] = _mm256_shuffle_ps(halves[0], halves[1], 0x88);
    to[1] = _mm256_shuffle_ps(halves[0], halves[1], 0xdd);
    return;
  }
#endif
  to[kPart] = Picked<Regrouping<T, N, kPart, kInterleave>, N>(from);
  if constexpr (kPart + 1 < N) Regroup<T, N, kInterleave, kPart + 1>(from, to);
}

// Reads a tuple of N elements for each lane, and gives a vector of each member. Never reads at or
// past `end`.
template <int N, class T>
TF_ROIOPS_INLINE void LoadTuples(const T* from, const T* end, Vector<T>* members) {
  T padded[N * kLanes<T>];
  if (__builtin_expect(end - from < N * kLanes<T>, 0)) {
    __builtin_memset(padded, 0, sizeof padded);
    __builtin_memcpy(padded, from, (end - from) * sizeof(T));
    from = padded;
  }
  Vector<T> flat[N];
  TF_ROIOPS_UNROLL
  for (int i = 0; i < N; ++i) flat[i] = Load(from + i * kLanes<T>);
  Regroup<T, N, false>(flat, members);
}

// The reverse of LoadTuples, for the first `count` lanes.
template <int N, class T>
TF_ROIOPS_INLINE void StoreTuples(T* to, const Vector<T>* members, int count) {
  Vector<T> flat[N];
  Regroup<T, N, true>(members, flat);
  TF_ROIOPS_UNROLL
  for (int i = 0; i < N; ++i) {
    if (count * N > i * kLanes<T>)
      StoreFirst(to + i * kLanes<T>, flat[i], count * N - i * kLanes<T>);
  }
}

}  // namespace
}  // namespace tf_roiops::cpu
