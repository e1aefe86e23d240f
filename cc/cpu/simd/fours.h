// Treats a vector as groups of four lanes, so that it can hold several pixels of up to four
// channels.
#pragma once

#include "cc/cpu/simd/partial.h"

namespace tf_roiops::cpu {
namespace {

// Lane i of the result is lane places[i].
TF_ROIOPS_INLINE Floats Permute(Floats vector, Ints places) {
#if defined(TF_ROIOPS_AVX512)
  return _mm512_maskz_permutexvar_ps(0xffff, __m512i(places), vector);
#elif defined(TF_ROIOPS_AVX2)
  return _mm256_permutevar8x32_ps(vector, __m256i(places));
#elif defined(TF_ROIOPS_NEON)
  // The table lookup takes the place of each byte.
  return Floats(vqtbl1q_u8(uint8x16_t(vector), uint8x16_t((places & 3) * 0x04040404 + 0x03020100)));
#else
  Floats moved;
  TF_ROIOPS_UNROLL
  for (int lane = 0; lane < kLanes<float>; ++lane)
    moved[lane] = vector[places[lane] % kLanes<float>];
  return moved;
#endif
}

// Returns the places for Permute that keep the first `count` lanes of every four and close the
// gaps. For a count of 3 they are 0, 1, 2, 4, 5, 6, 8 and so on.
TF_ROIOPS_INLINE Ints FoursPackedTo(int count) {
  const Ints lanes = LaneNumbers();
  // The product and the shift divide by `count`.
  return lanes + (lanes * (256 / count + 1) >> 8) * (4 - count);
}

// Fills a vector with four floats from at(0), four from at(1), and so on.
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

}  // namespace
}  // namespace tf_roiops::cpu
