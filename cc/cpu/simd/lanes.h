// Lets geometry that is written for one number (core/one_lane.h) run on a vector of them.
#pragma once

#include "cc/cpu/simd/vector.h"

namespace tf_roiops::cpu {
namespace {

template <class P>
struct AllLanes {
  using Scalar = P;
  using Real = Vector<P>;
  typedef int32_t Int __attribute__((vector_size(4 * kLanes<P>)));

  static TF_ROIOPS_INLINE Real All(P value) { return Broadcast(value); }
  static TF_ROIOPS_INLINE Int ToInt(Real whole) {
#if defined(TF_ROIOPS_NEON)
    if constexpr (sizeof(P) == 8) return vqmovn_s64(vcvtq_s64_f64(whole));
#endif
    return __builtin_convertvector(whole, Int);
  }
  static TF_ROIOPS_INLINE Real ToReal(Int whole) {
#if defined(TF_ROIOPS_NEON)
    if constexpr (sizeof(P) == 8) return vcvtq_f64_s64(vmovl_s32(LoadBits<int32x2_t>(&whole)));
#endif
    return __builtin_convertvector(whole, Real);
  }

  static TF_ROIOPS_INLINE Real Clamped(Real value, Real low, Real high) {
#if defined(TF_ROIOPS_AVX512)
    if constexpr (sizeof(P) == 4) {
      return _mm512_maskz_max_ps(0xffff, _mm512_maskz_min_ps(0xffff, value, high), low);
    }
#elif defined(TF_ROIOPS_AVX2)
    if constexpr (sizeof(P) == 4) return _mm256_max_ps(_mm256_min_ps(value, high), low);
#endif
    value = value < high ? value : high;
    return value > low ? value : low;
  }

  static TF_ROIOPS_INLINE Real RoundToEven(Real value) {
#if defined(TF_ROIOPS_AVX512)
    if constexpr (sizeof(P) == 4) return _mm512_maskz_roundscale_ps(0xffff, value, 8);
#elif defined(TF_ROIOPS_AVX2)
    if constexpr (sizeof(P) == 4) return _mm256_round_ps(value, 8);
#elif defined(TF_ROIOPS_NEON)
    if constexpr (sizeof(P) == 4) return vrndnq_f32(value);
    if constexpr (sizeof(P) == 8) return vrndnq_f64(value);
#endif
    // From here on every number is whole, so the addition does the rounding.
    const Real whole = All(sizeof(P) == 4 ? 0x1p23 : 0x1p52);
    const Real signed_whole = value < 0 ? -whole : whole;
    return (value < 0 ? -value : value) < whole ? (value + signed_whole) - signed_whole : value;
  }

  static TF_ROIOPS_INLINE Real Floor(Real value) {
#if defined(TF_ROIOPS_AVX512)
    if constexpr (sizeof(P) == 4) return _mm512_maskz_roundscale_ps(0xffff, value, 9);
#elif defined(TF_ROIOPS_AVX2)
    if constexpr (sizeof(P) == 4) return _mm256_floor_ps(value);
#elif defined(TF_ROIOPS_NEON)
    if constexpr (sizeof(P) == 4) return vrndmq_f32(value);
    if constexpr (sizeof(P) == 8) return vrndmq_f64(value);
#endif
    const Real nearest = RoundToEven(value);
    return nearest > value ? nearest - 1 : nearest;
  }
};

}  // namespace
}  // namespace tf_roiops::cpu
