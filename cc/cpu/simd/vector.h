// The vector operations of the instruction set that this file is compiled for.
//
// Everything here has internal linkage, and files that include it use no standard-library template:
// the linker keeps one copy of each, and might keep the one an old processor cannot run.
#pragma once

#include "cc/core/scalar.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define TF_ROIOPS_LAMBDA __attribute__((always_inline))
#define TF_ROIOPS_UNROLL _Pragma("GCC unroll 16")

namespace tf_roiops::cpu {
namespace {

// Tests set the width by hand to run the 64-byte code on any processor.
#if defined(TF_ROIOPS_VECTOR_BYTES)
constexpr int kVectorBytes = TF_ROIOPS_VECTOR_BYTES;
#elif defined(__AVX512F__)
#define TF_ROIOPS_AVX512
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
#define TF_ROIOPS_AVX2
constexpr int kVectorBytes = 32;
#else
#if defined(__aarch64__)
#define TF_ROIOPS_NEON
#endif
constexpr int kVectorBytes = 16;
#endif

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Words = uint32_t __attribute__((vector_size(kVectorBytes)));
using Ints = int32_t __attribute__((vector_size(kVectorBytes)));
using HalfWords = uint16_t __attribute__((vector_size(kVectorBytes / 2)));

template <class T>
struct VectorFor {
  using Type = Floats;
};
template <>
struct VectorFor<double> {
  using Type = Doubles;
};
// What elements of type T become in registers.
template <class T>
using Vector = typename VectorFor<T>::Type;
template <class T>
using Mask = decltype(Vector<T>{} < Vector<T>{});
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(PrecisionOf<T>);

template <class V>
TF_ROIOPS_INLINE V LoadBits(const void* from) {
  V vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}
template <class V>
TF_ROIOPS_INLINE void StoreBits(void* to, V vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

template <class P>
TF_ROIOPS_INLINE Vector<P> Broadcast(P value) {
  return value - Vector<P>{};
}

// a * b + c. The build forbids contraction, so fusing is spelled out.
TF_ROIOPS_INLINE Floats MulAdd(Floats a, Floats b, Floats c) {
#if defined(TF_ROIOPS_AVX512)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(TF_ROIOPS_AVX2)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(TF_ROIOPS_NEON)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}
TF_ROIOPS_INLINE Doubles MulAdd(Doubles a, Doubles b, Doubles c) { return a * b + c; }

TF_ROIOPS_INLINE Words Extend(HalfWords halves) {
#if defined(TF_ROIOPS_AVX2)
  return Words(_mm256_cvtepu16_epi32(__m128i(halves)));
#else
  return __builtin_convertvector(halves, Words);
#endif
}

// Of words below 2^16.
TF_ROIOPS_INLINE HalfWords Truncate(Words words) {
#if defined(TF_ROIOPS_AVX2)
  return HalfWords(_mm_packus_epi32(_mm256_castsi256_si128(__m256i(words)),
                                    _mm256_extracti128_si256(__m256i(words), 1)));
#else
  return __builtin_convertvector(words, HalfWords);
#endif
}

TF_ROIOPS_INLINE Floats Load(const float* from) { return LoadBits<Floats>(from); }
TF_ROIOPS_INLINE Doubles Load(const double* from) { return LoadBits<Doubles>(from); }
TF_ROIOPS_INLINE Floats Load(const BFloat16* from) {
#if defined(TF_ROIOPS_AVX2)
  // The broadcast is part of the load, which leaves one shuffle that stays within its lanes.
  const Words places = {0x0100ffff, 0x0302ffff, 0x0504ffff, 0x0706ffff,
                        0x0908ffff, 0x0b0affff, 0x0d0cffff, 0x0f0effff};
  return Floats(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LoadBits<__m128i>(from)), __m256i(places)));
#else
  return Floats(Extend(LoadBits<HalfWords>(from)) << 16);
#endif
}
TF_ROIOPS_INLINE Floats Load(const Float16* from) {
  const HalfWords halves = LoadBits<HalfWords>(from);
#if defined(TF_ROIOPS_AVX512)
  return _mm512_maskz_cvtph_ps(0xffff, __m256i(halves));
#elif defined(TF_ROIOPS_AVX2)
  return _mm256_cvtph_ps(__m128i(halves));
#elif defined(TF_ROIOPS_NEON)
  return vcvt_f32_f16(float16x4_t(halves));
#else
  const Ints size = Ints(Extend(halves) & 0x7fff);
  const Ints rebias = Ints{} + (112 << 23);
  const Ints normal = (size << 13) + rebias + (rebias & (size >= 0x7c00));
  const Ints subnormal = Ints(__builtin_convertvector(size, Floats) * 0x1p-24f);
  return Floats(Words(size < 0x400 ? subnormal : normal) | (Extend(halves) & 0x8000) << 16);
#endif
}

// The bits to store for a vector, rounded to nearest even. The pointer only selects the type.
TF_ROIOPS_INLINE Floats Encode(const float*, Floats vector) { return vector; }
TF_ROIOPS_INLINE Doubles Encode(const double*, Doubles vector) { return vector; }
TF_ROIOPS_INLINE HalfWords Encode(const BFloat16*, Floats vector) {
  const Words bits = Words(vector);
  const Words rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return Truncate(vector == vector ? rounded : Words{} + 0x7fc0);
}
TF_ROIOPS_INLINE HalfWords Encode(const Float16*, Floats vector) {
#if defined(TF_ROIOPS_AVX512)
  return HalfWords(_mm512_maskz_cvtps_ph(0xffff, vector, _MM_FROUND_TO_NEAREST_INT));
#elif defined(TF_ROIOPS_AVX2)
  return HalfWords(_mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
#elif defined(TF_ROIOPS_NEON)
  return HalfWords(vcvt_f16_f32(vector));
#else
  const Words size = Words(vector) & 0x7fffffff;
  const Words normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  // Floats near 0.5 are as far apart as subnormal halves, so the addition does the rounding.
  const Words subnormal = Words(Floats(size) + 0.5f) - 0x3f000000;
  const Words beyond = vector == vector ? Words{} + 0x7c00 : Words{} + 0x7e00;
  const Words half = Floats(size) < 0x1p-14f ? subnormal : Floats(size) < 65520.f ? normal : beyond;
  return Truncate(half | (Words(vector) >> 16 & 0x8000));
#endif
}

template <class T>
TF_ROIOPS_INLINE void Store(T* to, Vector<T> vector) {
  StoreBits(to, Encode(to, vector));
}

// Stores around the cache. `to` must be aligned to the vector.
template <class T>
TF_ROIOPS_INLINE void Stream(T* to, Vector<T> vector) {
  const auto bits = Encode(to, vector);
#if defined(TF_ROIOPS_AVX512)
  if constexpr (sizeof bits == 64) {
    return _mm512_stream_si512(reinterpret_cast<__m512i*>(to), LoadBits<__m512i>(&bits));
  }
#endif
#if defined(TF_ROIOPS_AVX512) || defined(TF_ROIOPS_AVX2)
  if constexpr (sizeof bits == 32) {
    return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), LoadBits<__m256i>(&bits));
  }
#endif
#if defined(__x86_64__)
  if constexpr (sizeof bits == 16) {
    return _mm_stream_si128(reinterpret_cast<__m128i*>(to), LoadBits<__m128i>(&bits));
  }
#endif
  StoreBits(to, bits);
}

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

template <class T>
TF_ROIOPS_INLINE void StoreFirst(T* to, Vector<T> vector, int count) {
  if (count >= kLanes<T>) return Store(to, vector);
  T lanes[kLanes<T>];
  Store(lanes, vector);
  CopyFew(to, lanes, count);
}

// Never reads at or past `end`, the end of the tensor. Lanes past a caller's channels hold
// whatever follows them.
template <class T>
TF_ROIOPS_INLINE Vector<T> LoadBefore(const T* from, const T* end) {
  if (__builtin_expect(end - from >= kLanes<T>, 1)) return Load(from);
  T lanes[kLanes<T>] = {};
  CopyFew(lanes, from, static_cast<int>(end - from));
  return Load(lanes);
}

// Zeroes all lanes but the first `count`.
template <class T>
TF_ROIOPS_INLINE Vector<T> KeepFirst(Vector<T> vector, int count) {
  using P = PrecisionOf<T>;
  static constexpr P kIndex[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Load(kIndex) < static_cast<P>(count) ? vector : Vector<T>{};
}

template <class T>
TF_ROIOPS_INLINE PrecisionOf<T> SumOfLanes(Vector<T> vector) {
  using P = PrecisionOf<T>;
  typedef P Quarter __attribute__((vector_size(16)));
  Quarter parts[kVectorBytes / 16];
  __builtin_memcpy(parts, &vector, sizeof parts);
  TF_ROIOPS_UNROLL
  for (int part = 1; part < kVectorBytes / 16; ++part) parts[0] += parts[part];
  if constexpr (sizeof(P) == 8) {
    return parts[0][0] + parts[0][1];
  } else {
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
  }
}

}  // namespace
}  // namespace tf_roiops::cpu
