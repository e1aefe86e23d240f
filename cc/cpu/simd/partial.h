// Loads, stores and keeps only the first lanes of a vector, for channels that do not fill one.
#pragma once

#include "cc/cpu/simd/load_store.h"

namespace tf_roiops::cpu {
namespace {

// Copies up to a vector's worth of elements in a few moves of fixed size.
template <class T>
TF_ROIOPS_INLINE void CopyFew(T* to, const T* from, int count) {
  TF_ROIOPS_UNROLL
  for (int piece = kLanes<T>; piece > 0; piece /= 2) {
    if (!(count & piece)) continue;
    __builtin_memcpy(to, from, piece * sizeof(T));
    to += piece;
    from += piece;
  }
}

// Stores the first `count` lanes, or all of them if `count` is larger.
template <class T>
TF_ROIOPS_INLINE void StoreFirst(T* to, Vector<T> vector, int count) {
  if (count >= kLanes<T>) return Store(to, vector);
#if defined(TF_ROIOPS_AVX512)
  if constexpr (sizeof(T) == 4) return _mm512_mask_storeu_ps(to, (1u << count) - 1, vector);
#endif
  T lanes[kLanes<T>];
  Store(lanes, vector);
  CopyFew(to, lanes, count);
}

// Loads a vector without reading at or past `end`, the end of the tensor. Lanes beyond the channels
// that the caller wants hold the elements that follow them in memory, or zeros past `end`.
template <class T>
TF_ROIOPS_INLINE Vector<T> LoadBefore(const T* from, const T* end) {
  if (__builtin_expect(end - from >= kLanes<T>, 1)) return Load(from);
  T lanes[kLanes<T>] = {};
  CopyFew(lanes, from, static_cast<int>(end - from));
  return Load(lanes);
}

// Loads the first kBytes of a V. A whole vector would straddle two cache lines far more often.
template <class V, int kBytes>
TF_ROIOPS_INLINE V LoadLowBits(const void* from) {
#if defined(TF_ROIOPS_AVX512) || defined(TF_ROIOPS_AVX2)
  if constexpr (kBytes <= 16) {
    const __m128i* bits = static_cast<const __m128i*>(from);
    const __m128i low = kBytes == 8 ? _mm_loadl_epi64(bits) : _mm_loadu_si128(bits);
    if constexpr (sizeof(V) == 16) return V(low);
    if constexpr (sizeof(V) == 32) return V(_mm256_castsi128_si256(low));
#if defined(TF_ROIOPS_AVX512)
    if constexpr (sizeof(V) == 64) return V(_mm512_castsi128_si512(low));
  } else if constexpr (sizeof(V) == 64) {
    return V(_mm512_castsi256_si512(LoadBits<__m256i>(from)));
#endif
  }
#endif
  V vector{};
  __builtin_memcpy(&vector, from, kBytes);
  return vector;
}

// LoadLow and StoreLow move the first kCount lanes. LoadLow leaves the other lanes undefined.
template <int kCount, class T>
TF_ROIOPS_INLINE Vector<T> LoadLow(const T* from) {
  if constexpr (kCount == kLanes<T>) {
    return Load(from);
  } else if constexpr (sizeof(T) == 1) {
    Bytes bytes{};
    __builtin_memcpy(&bytes, from, kCount);
    return Load(reinterpret_cast<const T*>(&bytes));
  } else if constexpr (sizeof(T) == 2) {
    const HalfWords halves = LoadLowBits<HalfWords, 2 * kCount>(from);
    return Load(reinterpret_cast<const T*>(&halves));
  } else {
    return LoadLowBits<Vector<T>, kCount * sizeof(T)>(from);
  }
}
template <int kCount, class T>
TF_ROIOPS_INLINE void StoreLow(T* to, Vector<T> vector) {
  const auto bits = Encode(to, vector);
  __builtin_memcpy(to, &bits, kCount * sizeof(T));
}

// Takes the first `count` lanes from `vector`, and the rest from `other`.
template <class T>
TF_ROIOPS_INLINE Vector<T> FirstOr(Vector<T> vector, int count, Vector<T> other) {
  return LaneIndices<PrecisionOf<T>>() < static_cast<PrecisionOf<T>>(count) ? vector : other;
}

template <class T>
TF_ROIOPS_INLINE Vector<T> KeepFirst(Vector<T> vector, int count) {
  return FirstOr<T>(vector, count, Vector<T>{});
}

}  // namespace
}  // namespace tf_roiops::cpu
