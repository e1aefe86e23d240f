// The vector types of the instruction set that this file is compiled for, and their arithmetic.
// The other operations are in load_store.h, partial.h, reduce.h, shuffle.h, fours.h and gather.h.
//
// Each source in a simd/ folder is compiled once for every instruction set. So everything in these
// headers has internal linkage, and files that include them use no standard-library template: the
// linker keeps only one copy of a template, and might keep one that an old processor cannot run.
#pragma once

#include "cc/core/scalar.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Forces a lambda inline, so that the vectors that it captures stay in registers.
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
using Longs = int64_t __attribute__((vector_size(kVectorBytes)));
// These two are narrower, as they have one lane for each lane of Floats.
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
// The vector that elements of type T are loaded into: Doubles for double, and otherwise Floats.
template <class T>
using Vector = typename VectorFor<T>::Type;
// The result of a comparison: all bits set in the lanes where it holds.
template <class T>
using Mask = decltype(Vector<T>{} < Vector<T>{});
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(PrecisionOf<T>);

// These two copy bits without converting them, at any alignment.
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

// a * b + c. The build forbids the compiler to fuse these itself, so the loops ask for it here.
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

// 0, 1, 2 and so on: LaneIndices gives them as real numbers, and LaneNumbers as integers.
template <class P>
TF_ROIOPS_INLINE Vector<P> LaneIndices() {
  static constexpr P kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return LoadBits<Vector<P>>(kIndices);
}

TF_ROIOPS_INLINE Ints LaneNumbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return LoadBits<Ints>(kNumbers);
}

// a * b, for factors from 0 to 2^32 - 1. Processors have a fast instruction only for that range.
TF_ROIOPS_INLINE Longs WideProduct(Longs a, Longs b) {
#if defined(TF_ROIOPS_AVX512)
  return Longs(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
#elif defined(TF_ROIOPS_AVX2)
  return Longs(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#elif defined(TF_ROIOPS_NEON)
  return Longs(vmull_u32(vmovn_u64(uint64x2_t(a)), vmovn_u64(uint64x2_t(b))));
#else
  return a * b;
#endif
}

}  // namespace
}  // namespace tf_roiops::cpu
