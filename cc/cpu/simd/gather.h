// Reads a short run of adjacent elements for each lane, from an address of the lane's own.
//
// Plain loads that are then transposed are as fast as gather instructions on some processors, and
// several times faster on the rest.
#pragma once

#include "cc/cpu/simd/shuffle.h"

namespace tf_roiops::cpu {
namespace {

using FourWords = uint32_t __attribute__((vector_size(16)));

// Makes a vector from the 16-byte pieces part(0), part(1) and so on.
template <class Part>
TF_ROIOPS_INLINE Words Joined(Part part) {
#if defined(TF_ROIOPS_AVX512) || defined(TF_ROIOPS_AVX2)
  const auto half = [&](int first) TF_ROIOPS_LAMBDA {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(__m128(part(first))),
                                __m128(part(first + 1)), 1);
  };
#endif
#if defined(TF_ROIOPS_AVX512)
  return Words(_mm512_maskz_insertf32x8(0xffff, _mm512_castps256_ps512(half(0)), half(2), 1));
#elif defined(TF_ROIOPS_AVX2)
  return Words(half(0));
#else
  FourWords parts[kVectorBytes / 16];
  for (int i = 0; i < kVectorBytes / 16; ++i) parts[i] = part(i);
  return LoadBits<Words>(parts);
#endif
}

// The places for Picked that take the even or the odd words of two vectors, within each 16 bytes.
template <int kOdd>
struct AlternateWords {
  static constexpr int Of(int lane) {
    return lane % 4 / 2 * kLanes<float> + lane / 4 * 4 + lane % 2 * 2 + kOdd;
  }
};

// Lane i of words[w] is word w of the kBytes at address(i). kBytes is 16, 8, or at most 4.
template <int kBytes, class Address>
TF_ROIOPS_INLINE void GatherWords(Address address, Words* words) {
  if constexpr (kBytes == 16) {
    Floats rows[4];
    TF_ROIOPS_UNROLL
    for (int j = 0; j < 4; ++j) {
      rows[j] = Floats(
          Joined([&](int q) TF_ROIOPS_LAMBDA { return LoadBits<FourWords>(address(4 * q + j)); }));
    }
    TransposeRuns<1, 4>(rows);
    TF_ROIOPS_UNROLL
    for (int j = 0; j < 4; ++j) words[j] = Words(rows[j]);
  } else if constexpr (kBytes == 8) {
    using TwoDoubles = double __attribute__((vector_size(16)));
    Floats pairs[2];
    TF_ROIOPS_UNROLL
    for (int j = 0; j < 2; ++j) {
      pairs[j] = Floats(Joined([&](int q) TF_ROIOPS_LAMBDA {
        return FourWords(TwoDoubles{LoadBits<double>(address(4 * q + 2 * j)),
                                    LoadBits<double>(address(4 * q + 2 * j + 1))});
      }));
    }
    words[0] = Words(Picked<AlternateWords<0>, 2>(pairs));
    words[1] = Words(Picked<AlternateWords<1>, 2>(pairs));
  } else {
    const auto word = [&](int lane) TF_ROIOPS_LAMBDA -> uint32_t {
      const uint8_t* bytes = address(lane);
      if (kBytes == 4) return LoadBits<uint32_t>(bytes);
      return kBytes == 1 ? *bytes : LoadBits<uint16_t>(bytes) | (kBytes == 3 ? bytes[2] << 16 : 0);
    };
    words[0] = Joined([&](int q) TF_ROIOPS_LAMBDA {
      return FourWords{word(4 * q), word(4 * q + 1), word(4 * q + 2), word(4 * q + 3)};
    });
  }
}

// Converts element number `index` of each word to float32. The pointer only selects the type.
TF_ROIOPS_INLINE Floats Decode(const float*, Words words, int) { return Floats(words); }
TF_ROIOPS_INLINE Floats Decode(const BFloat16*, Words words, int index) {
  return Floats(index ? words & 0xffff0000 : words << 16);
}
TF_ROIOPS_INLINE Floats Decode(const Float16*, Words words, int index) {
  const HalfWords halves = Truncate(index ? words >> 16 : words & 0xffff);
  return Load(reinterpret_cast<const Float16*>(&halves));
}
TF_ROIOPS_INLINE Floats Decode(const uint8_t*, Words words, int index) {
  return __builtin_convertvector(Ints(words >> 8 * index & 0xff), Floats);
}

// Sets lane i of elements[e] to start[places[i] + e], for each e below kCount. It reads nothing
// beyond those elements. A run of 24 bytes, for example, is read as 16 and then 8, and a run of 12
// as 8 and then 4. Where the rest is not such a size, its piece overlaps the one before.
template <int kCount, class T>
TF_ROIOPS_INLINE void GatherRuns(const T* start, const uint32_t* places, Vector<T>* elements) {
  if constexpr (sizeof(T) == 8) {
    for (int e = 0; e < kCount; ++e) {
      Vector<T> lanes;
      TF_ROIOPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) lanes[i] = (start + e)[places[i]];
      elements[e] = lanes;
    }
  } else {
    constexpr int kSize = sizeof(T), kBytes = kCount * kSize, kInWord = 4 / kSize;
    constexpr int kPiece = kBytes >= 16 ? 16 : kBytes >= 8 ? 8 : kBytes >= 4 ? 4 : kBytes;
    Words words[4];
    // Makes the compiler read each place again, which is cheaper than keeping them all and
    // spilling.
    asm("" : "+r"(places), "+r"(start));
    GatherWords<kPiece>(
        [&](int i) TF_ROIOPS_LAMBDA { return reinterpret_cast<const uint8_t*>(start + places[i]); },
        words);
    TF_ROIOPS_UNROLL
    for (int e = 0; e < kPiece / kSize; ++e)
      elements[e] = Decode(start, words[e / kInWord], e % kInWord);
    if constexpr (kBytes > kPiece) {
      constexpr int kRest = kBytes - kPiece;
      constexpr int kNext = (kRest > 16 ? kRest : kRest > 8 ? 16 : kRest > 4 ? 8 : 4) / kSize;
      GatherRuns<kNext>(start + (kCount - kNext), places, elements + (kCount - kNext));
    }
  }
}

}  // namespace
}  // namespace tf_roiops::cpu
