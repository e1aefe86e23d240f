// Reduces the lanes of a vector to one number: their sum, or a mask with a bit for each.
#pragma once

#include "cc/cpu/simd/partial.h"

namespace tf_roiops::cpu {
namespace {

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

// Sets bit i if lane i of a vector of integers is negative, as it is where a comparison holds.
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

// Stores in to[i] the sum of the first kCount lanes of vectors[i], for four vectors. Adding up four
// together takes fewer shuffles than adding up each alone.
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
#elif defined(TF_ROIOPS_NEON)
  if constexpr (sizeof(P) == 4) {
    const Floats ab = vpaddq_f32(vectors[0], vectors[1]), cd = vpaddq_f32(vectors[2], vectors[3]);
    return vst1q_f32(to, vpaddq_f32(ab, cd));
  }
#endif
  TF_ROIOPS_UNROLL
  for (int i = 0; i < 4; ++i) to[i] = SumOfLanes<P>(KeepFirst<P>(vectors[i], kCount));
}

}  // namespace
}  // namespace tf_roiops::cpu
