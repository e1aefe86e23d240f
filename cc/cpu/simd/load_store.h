// Loads and stores whole vectors. A load converts the tensor's elements to float32 or float64, and
// a store rounds them back, so a loop is written once for all element types.
#pragma once

#include "cc/cpu/simd/vector.h"

namespace tf_roiops::cpu {
namespace {

// Widens each lane from 16 bits to 32, with zeros.
TF_ROIOPS_INLINE Words Extend(HalfWords halves) {
#if defined(TF_ROIOPS_AVX2)
  return Words(_mm256_cvtepu16_epi32(__m128i(halves)));
#elif defined(TF_ROIOPS_NEON)
  return vmovl_u16(halves);
#else
  return __builtin_convertvector(halves, Words);
#endif
}

// Narrows each lane from 32 bits to 16. The values must be below 2^16.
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
#elif defined(TF_ROIOPS_NEON)
  const Ints whole = Ints(Extend(vget_low_u16(vmovl_u8(vcreate_u8(LoadBits<uint32_t>(from))))));
#else
  const Ints whole = Ints(Extend(__builtin_convertvector(LoadBits<Bytes>(from), HalfWords)));
#endif
  return __builtin_convertvector(whole, Floats);
}
TF_ROIOPS_INLINE Floats Load(const BFloat16* from) {
#if defined(TF_ROIOPS_AVX2)
  // The load copies the 16 bytes to both halves for free. One cheap shuffle within each half then
  // moves every element to the top of its word.
  const Words places = {0x0100ffff, 0x0302ffff, 0x0504ffff, 0x0706ffff,
                        0x0908ffff, 0x0b0affff, 0x0d0cffff, 0x0f0effff};
  return Floats(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LoadBits<__m128i>(from)), __m256i(places)));
#elif defined(TF_ROIOPS_NEON)
  return Floats(vshll_n_u16(LoadBits<HalfWords>(from), 16));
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
  // SSE2 has no instruction for float16, so the exponent is moved from a bias of 15 to one of 127.
  const Ints size = Ints(Extend(halves) & 0x7fff);
  const Ints rebias = Ints{} + (112 << 23);
  const Ints normal = (size << 13) + rebias + (rebias & (size >= 0x7c00));
  const Ints subnormal = Ints(__builtin_convertvector(size, Floats) * 0x1p-24f);
  return Floats(Words(size < 0x400 ? subnormal : normal) | (Extend(halves) & 0x8000) << 16);
#endif
}

TF_ROIOPS_INLINE Longs LoadAsLongs(const int32_t* from) {
#if defined(TF_ROIOPS_AVX512)
  return Longs(_mm512_maskz_cvtepi32_epi64(0xff, LoadBits<__m256i>(from)));
#elif defined(TF_ROIOPS_AVX2)
  return Longs(_mm256_cvtepi32_epi64(LoadBits<__m128i>(from)));
#elif defined(TF_ROIOPS_NEON)
  return vmovl_s32(vld1_s32(from));
#else
  typedef int32_t Narrow __attribute__((vector_size(kVectorBytes / 2)));
  return __builtin_convertvector(LoadBits<Narrow>(from), Longs);
#endif
}

// Returns the bits to store for a vector, rounded to nearest even. The pointer selects the type.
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

// A streaming store, which bypasses the cache. `to` must be aligned to the size of what is stored.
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

}  // namespace
}  // namespace tf_roiops::cpu
