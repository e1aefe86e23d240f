// One element of a tensor whose type is known only at run time.
#pragma once

#include "cc/cuda/pack.h"

namespace tf_roiops::testing {

inline double Load(const void* data, DType dtype, int64_t index) {
  if (dtype == DType::kUInt8) return static_cast<const uint8_t*>(data)[index];
  if (dtype == DType::kInt32) return static_cast<const int32_t*>(data)[index];
  if (dtype == DType::kInt64) return static_cast<const int64_t*>(data)[index];
  if (dtype == DType::kFloat64) return static_cast<const double*>(data)[index];
  if (dtype == DType::kFloat32) return static_cast<const float*>(data)[index];
  if (dtype == DType::kFloat16) return cuda::Widen(static_cast<const Float16*>(data)[index]);
  return cuda::Widen(static_cast<const BFloat16*>(data)[index]);
}

// An integer type takes the nearest value that it can hold.
inline void Store(void* data, DType dtype, int64_t index, double value) {
  const auto clamped = [=](double limit) { return value < limit ? Max(value, -limit) : limit; };
  switch (dtype) {
    case DType::kFloat16:
      return cuda::Narrow(static_cast<float>(value), static_cast<Float16*>(data)[index]);
    case DType::kBFloat16:
      return cuda::Narrow(static_cast<float>(value), static_cast<BFloat16*>(data)[index]);
    case DType::kFloat32:
      static_cast<float*>(data)[index] = static_cast<float>(value);
      return;
    case DType::kFloat64:
      static_cast<double*>(data)[index] = value;
      return;
    case DType::kUInt8:
      static_cast<uint8_t*>(data)[index] = static_cast<uint8_t>(Max(clamped(255), 0.0));
      return;
    case DType::kInt32:
      static_cast<int32_t*>(data)[index] = static_cast<int32_t>(clamped(0x1p31 - 1));
      return;
    case DType::kInt64:
      static_cast<int64_t*>(data)[index] = static_cast<int64_t>(clamped(0x1p63 - 1024));
  }
}

}  // namespace tf_roiops::testing
