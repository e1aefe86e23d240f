// Tensors as the kernels see them, whoever owns the memory.
#pragma once

#include <iosfwd>
#include <string_view>
#include <vector>

#include "cc/core/scalar.h"

namespace tf_roiops {

// A size that is not known at trace time. The same checks serve tracing and running.
constexpr int64_t kUnknown = -1;

// The longest side of a map, and the most images: float32 holds every such index exactly.
constexpr int64_t kMaxSide = 1 << 24;
// The most channels, or items in a list.
constexpr int64_t kMaxCount = 1 << 30;

struct Shape {
  std::vector<int64_t> sizes;
  bool has_rank = true;

  int rank() const { return static_cast<int>(sizes.size()); }
  // Negative axes count from the end.
  int64_t operator[](int axis) const {
    return has_rank ? sizes[axis < 0 ? axis + rank() : axis] : kUnknown;
  }
  int64_t elements() const;
};

struct Tensor {
  // The name of its operand. It is empty for an optional tensor that was left out.
  std::string_view name;
  DType dtype = DType::kFloat32;
  Shape shape;
  void* data = nullptr;

  explicit operator bool() const { return !name.empty(); }
  int64_t bytes() const { return shape.elements() * SizeOf(dtype); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

// An optional int32 or int64 tensor, as plain data for a kernel.
struct Integers {
  const void* data;
  bool present, wide;

  static Integers Of(const Tensor& tensor) {
    return {tensor.data, bool(tensor), tensor.dtype == DType::kInt64};
  }
  TF_ROIOPS_INLINE int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

// An element of a tensor whose type is known only at run time.
inline const void* Advance(const void* data, DType dtype, int64_t elements) {
  return static_cast<const char*>(data) + elements * SizeOf(dtype);
}
inline void* Advance(void* data, DType dtype, int64_t elements) {
  return static_cast<char*>(data) + elements * SizeOf(dtype);
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, DType dtype);

inline bool Known(int64_t size) { return size != kUnknown; }
inline bool Differ(int64_t a, int64_t b) { return Known(a) && Known(b) && a != b; }
// kUnknown if either is. Refuses a product that overflows.
int64_t Product(int64_t a, int64_t b);

}  // namespace tf_roiops
