// A pack is N adjacent channels. It is one load or store in memory, and N floats or doubles in
// registers.
#pragma once

#include <cmath>
#include <cstring>

#include "cc/cuda/launch.h"

namespace tf_roiops::cuda {

TF_ROIOPS_DEVICE float Widen(float value) { return value; }
TF_ROIOPS_DEVICE float Widen(uint8_t value) { return value; }
TF_ROIOPS_DEVICE double Widen(double value) { return value; }
TF_ROIOPS_DEVICE float Widen(BFloat16 value) {
  const uint32_t bits = uint32_t{value.bits} << 16;
  float wide;
  memcpy(&wide, &bits, sizeof wide);
  return wide;
}
TF_ROIOPS_DEVICE float Widen(Float16 value) {
#ifdef __CUDACC__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#else
  const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
  const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                     : exponent     ? std::ldexp(fraction + 1024.0f, exponent - 25)
                                    : fraction * 0x1p-24f;
  return value.bits >> 15 ? -size : size;
#endif
}

template <class P>
TF_ROIOPS_DEVICE void Narrow(P value, P& to) {
  to = value;
}
TF_ROIOPS_DEVICE void Narrow(float value, BFloat16& to) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  to.bits = value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fc0;
}
TF_ROIOPS_DEVICE void Narrow(float value, Float16& to) {
#ifdef __CUDACC__
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(value));
#else
  const float size = std::fabs(value);
  to.bits = value == value ? 0x7c00 : 0x7e00;
  if (size < 65520) {
    const int exponent = std::ilogb(Max(size, 0x1p-14f));
    to.bits = ((exponent + 14) << 10) + int(std::nearbyint(std::ldexp(size, 10 - exponent)));
  }
  to.bits |= std::signbit(value) << 15;
#endif
}

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T lane[N];
};

template <class P, int N>
struct Values {
  P lane[N];

  TF_ROIOPS_DEVICE static Values All(P value) {
    Values values;
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < N; ++i) values.lane[i] = value;
    return values;
  }

  template <class T>
  TF_ROIOPS_DEVICE static Values Load(const T* from) {
    const Pack<T, N> pack = *reinterpret_cast<const Pack<T, N>*>(from);
    Values values;
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < N; ++i) values.lane[i] = Widen(pack.lane[i]);
    return values;
  }

  template <class T>
  TF_ROIOPS_DEVICE void Store(T* to) const {
    Pack<T, N> pack;
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < N; ++i) Narrow(lane[i], pack.lane[i]);
    *reinterpret_cast<Pack<T, N>*>(to) = pack;
  }

  // The build forbids contraction, so fusing is spelled out.
  template <class T>
  TF_ROIOPS_DEVICE void Add(P weight, const T* from) {
    Add(weight, Load(from));
  }
  TF_ROIOPS_DEVICE void Add(P weight, const Values& values) {
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < N; ++i) lane[i] = std::fma(weight, values.lane[i], lane[i]);
  }

  TF_ROIOPS_DEVICE P Dot(const Values& other, P sum) const {
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < N; ++i) sum = std::fma(lane[i], other.lane[i], sum);
    return sum;
  }
};

// How a kernel reads its tensors: N elements of type T at a time.
template <class Element, int kWidth>
struct Access {
  using T = Element;
  using P = PrecisionOf<T>;
  using Out = OutputOf<T>;
  using V = Values<P, kWidth>;
  static constexpr int N = kWidth;
};

// Calls run(element), with an element of the type that `dtype` names.
template <class Run>
void WithElement(DType dtype, Run run) {
  if (dtype == DType::kFloat16) return run(Float16{});
  if (dtype == DType::kBFloat16) return run(BFloat16{});
  dtype == DType::kFloat32 ? run(float{}) : run(double{});
}

// Calls run(Access) with packs of 16 bytes if `channels` is a whole number of them and
// `address_bits`, the OR of all tensors' addresses, is aligned. Otherwise a pack is one element.
template <class T, class Run>
void WithWidth(int channels, uintptr_t address_bits, Run run) {
  constexpr int kWide = 16 / sizeof(OutputOf<T>);
  if (channels % kWide == 0 && address_bits % 16 == 0) return run(Access<T, kWide>{});
  run(Access<T, 1>{});
}

template <class Run>
void WithAccess(DType dtype, int channels, uintptr_t address_bits, Run run) {
  WithElement(dtype,
              [&](auto element) { WithWidth<decltype(element)>(channels, address_bits, run); });
}

// As WithAccess, for a forward pass, whose map may also hold bytes.
template <class Run>
void WithMapAccess(DType dtype, int channels, uintptr_t address_bits, Run run) {
  if (dtype == DType::kUInt8) return WithWidth<uint8_t>(channels, address_bits, run);
  WithAccess(dtype, channels, address_bits, run);
}

}  // namespace tf_roiops::cuda
