// Element types and the arithmetic that the CPU and CUDA share.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define TF_ROIOPS_INLINE __host__ __device__ __forceinline__
#else
// Always inlined, so that no copy compiled for a newer processor reaches the linker.
#define TF_ROIOPS_INLINE inline __attribute__((always_inline))
#endif

// For short loops in code that both back ends compile.
#if defined(__CUDA_ARCH__)
#define TF_ROIOPS_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define TF_ROIOPS_UNROLL
#else
#define TF_ROIOPS_UNROLL _Pragma("GCC unroll 16")
#endif

namespace tf_roiops {

// Tables in the adapters and the tests follow this order. A bool is stored as a kUInt8 of 0 or 1.
enum class DType { kFloat16, kBFloat16, kFloat32, kFloat64, kInt32, kInt64, kUInt8 };

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// The precision for elements of type T: the type of positions, weights and sums. Templates
// throughout cc/ call the element type T and its precision P.
template <class T>
struct Precision {
  using Type = float;
};
template <>
struct Precision<double> {
  using Type = double;
};
template <class T>
using PrecisionOf = typename Precision<T>::Type;

// The type of the output for a map of type T: float32 for bytes, and otherwise T itself.
template <class T>
struct Output {
  using Type = T;
};
template <>
struct Output<uint8_t> {
  using Type = float;
};
template <class T>
using OutputOf = typename Output<T>::Type;

TF_ROIOPS_INLINE DType OutputFor(DType dtype) {
  return dtype == DType::kUInt8 ? DType::kFloat32 : dtype;
}

TF_ROIOPS_INLINE DType PrecisionFor(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

TF_ROIOPS_INLINE int64_t SizeOf(DType dtype) {
  if (dtype == DType::kUInt8) return 1;
  if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) return 2;
  return dtype == DType::kFloat32 || dtype == DType::kInt32 ? 4 : 8;
}

template <class T>
TF_ROIOPS_INLINE T Min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
TF_ROIOPS_INLINE T Max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
TF_ROIOPS_INLINE T Clamp(T value, T low, T high) {
  return Min(Max(value, low), high);
}
TF_ROIOPS_INLINE int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
TF_ROIOPS_INLINE int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

// False for NaN.
template <class P>
TF_ROIOPS_INLINE bool IsFinite(P value) {
  return value - value == 0;
}

// FloorToInt and CeilToInt need a value that fits an int. Unlike floor(), they make no library call
// on SSE2.
template <class P>
TF_ROIOPS_INLINE int FloorToInt(P value) {
  const int whole = static_cast<int>(value);
  return whole - (value < static_cast<P>(whole));
}
template <class P>
TF_ROIOPS_INLINE int CeilToInt(P value) {
  return -FloorToInt(-value);
}

}  // namespace tf_roiops
