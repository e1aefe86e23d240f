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
using Bytes = uint8_t __attribute__((vector_size(kVectorBytes / 4)));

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
TF_ROIOPS_INLINE Floats Load(const uint8_t* from) {
#if defined(TF_ROIOPS_AVX512)
  const Ints whole = Ints(_mm512_maskz_cvtepu8_epi32(0xffff, LoadBits<__m128i>(from)));
#elif defined(TF_ROIOPS_AVX2)
  const Ints whole = Ints(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(LoadBits<int64_t>(from))));
#else
  const Ints whole = Ints(Extend(__builtin_convertvector(LoadBits<Bytes>(from), HalfWords)));
#endif
  return __builtin_convertvector(whole, Floats);
}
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
#if defined(TF_ROIOPS_AVX512)
  if constexpr (sizeof(T) == 4) return _mm512_mask_storeu_ps(to, (1u << count) - 1, vector);
#endif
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

// The first kBytes of a V. A whole vector would straddle two lines of the cache far more often.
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

// These two move the first kCount lanes. The others that are loaded hold anything.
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

template <class P>
TF_ROIOPS_INLINE Vector<P> LaneIndices() {
  static constexpr P kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Load(kIndices);
}

// The first `count` lanes of one vector, and the rest of another.
template <class T>
TF_ROIOPS_INLINE Vector<T> FirstOr(Vector<T> vector, int count, Vector<T> other) {
  return LaneIndices<PrecisionOf<T>>() < static_cast<PrecisionOf<T>>(count) ? vector : other;
}

template <class T>
TF_ROIOPS_INLINE Vector<T> KeepFirst(Vector<T> vector, int count) {
  return FirstOr<T>(vector, count, Vector<T>{});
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

TF_ROIOPS_INLINE Ints LaneNumbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return LoadBits<Ints>(kNumbers);
}

// Lane i of the result is lane places[i].
TF_ROIOPS_INLINE Floats Permute(Floats vector, Ints places) {
#if defined(TF_ROIOPS_AVX512)
  return _mm512_maskz_permutexvar_ps(0xffff, __m512i(places), vector);
#elif defined(TF_ROIOPS_AVX2)
  return _mm256_permutevar8x32_ps(vector, __m256i(places));
#else
  Floats moved;
  TF_ROIOPS_UNROLL
  for (int lane = 0; lane < kLanes<float>; ++lane)
    moved[lane] = vector[places[lane] % kLanes<float>];
  return moved;
#endif
}

// The places that keep the first `count` lanes of every four, and close the gaps.
TF_ROIOPS_INLINE Ints FoursPackedTo(int count) {
  const Ints lanes = LaneNumbers();
  return lanes + (lanes * (256 / count + 1) >> 8) * (4 - count);
}

// Four floats from each of as many addresses as fill a vector.
template <class Address>
TF_ROIOPS_INLINE Floats LoadFours(Address at) {
  Floats fours = LoadLow<4>(at(0));
#if defined(TF_ROIOPS_AVX512)
  TF_ROIOPS_UNROLL
  for (int i = 1; i < 4; ++i) {
    fours = _mm512_mask_broadcast_f32x4(fours, 15 << 4 * i, _mm_loadu_ps(at(i)));
  }
#elif defined(TF_ROIOPS_AVX2)
  fours = _mm256_insertf128_ps(fours, _mm_loadu_ps(at(1)), 1);
#else
  for (int lane = 4; lane < kLanes<float>; ++lane) fours[lane] = at(lane / 4)[lane % 4];
#endif
  return fours;
}

using Longs = int64_t __attribute__((vector_size(kVectorBytes)));

// Of numbers from 0 to 2^32 - 1.
TF_ROIOPS_INLINE Longs WideProduct(Longs a, Longs b) {
#if defined(TF_ROIOPS_AVX512)
  return Longs(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
#elif defined(TF_ROIOPS_AVX2)
  return Longs(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#else
  return a * b;
#endif
}

TF_ROIOPS_INLINE Longs LoadAsLongs(const int32_t* from) {
#if defined(TF_ROIOPS_AVX512)
  return Longs(_mm512_maskz_cvtepi32_epi64(0xff, LoadBits<__m256i>(from)));
#elif defined(TF_ROIOPS_AVX2)
  return Longs(_mm256_cvtepi32_epi64(LoadBits<__m128i>(from)));
#else
  typedef int32_t Narrow __attribute__((vector_size(kVectorBytes / 2)));
  return __builtin_convertvector(LoadBits<Narrow>(from), Longs);
#endif
}

// A bit for each negative lane of a vector of integers, such as the result of a comparison.
template <class V>
TF_ROIOPS_INLINE uint32_t NegativeLanes(V integers) {
  constexpr int kCount = sizeof integers / sizeof integers[0];
  if constexpr (sizeof integers == kVectorBytes && kCount == kLanes<float>) {
#if defined(TF_ROIOPS_AVX512)
    return _mm512_movepi32_mask(__m512i(integers));
#elif defined(TF_ROIOPS_AVX2)
    return _mm256_movemask_ps(__m256(integers));
#elif defined(TF_ROIOPS_NEON)
    return vaddvq_u32(uint32x4_t(integers >> 31) & uint32x4_t{1, 2, 4, 8});
#elif defined(__x86_64__) && !defined(TF_ROIOPS_VECTOR_BYTES)
    return _mm_movemask_ps(__m128(integers));
#endif
  }
  uint32_t bits = 0;
  TF_ROIOPS_UNROLL
  for (int lane = 0; lane < kCount; ++lane) bits |= uint32_t{integers[lane] < 0} << lane;
  return bits;
}

// Stores the sums of the first kCount lanes of four vectors.
template <int kCount, class P>
TF_ROIOPS_INLINE void StoreFourSums(P* to, const Vector<P>* vectors) {
#if defined(__x86_64__)
  if constexpr (sizeof(P) == 4) {
    __m128 folded[4];
    TF_ROIOPS_UNROLL
    for (int i = 0; i < 4; ++i) {
      typedef float Half __attribute__((vector_size(32)));
      if constexpr (kCount == 4) {
        __builtin_memcpy(&folded[i], &vectors[i], 16);
      } else {
        Half halves[kCount / 8];
        __builtin_memcpy(halves, &vectors[i], sizeof halves);
        if constexpr (kCount == 16) halves[0] += halves[1];
        __m128 quarters[2];
        __builtin_memcpy(quarters, halves, sizeof quarters);
        folded[i] = quarters[0] + quarters[1];
      }
    }
    const __m128 ab = _mm_unpacklo_ps(folded[0], folded[1]) + _mm_unpackhi_ps(folded[0], folded[1]);
    const __m128 cd = _mm_unpacklo_ps(folded[2], folded[3]) + _mm_unpackhi_ps(folded[2], folded[3]);
    return _mm_storeu_ps(to, _mm_movelh_ps(ab, cd) + _mm_movehl_ps(cd, ab));
  }
#endif
  TF_ROIOPS_UNROLL
  for (int i = 0; i < 4; ++i) to[i] = SumOfLanes<P>(KeepFirst<P>(vectors[i], kCount));
}

}  // namespace
}  // namespace tf_roiops::cpu
