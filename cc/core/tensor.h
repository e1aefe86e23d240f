// Tensors as the kernels see them, whichever host owns the memory.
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
// The most boxes or channels.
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
  DType dtype = DType::kFloat32;
  Shape shape;
  void* data = nullptr;
  bool present = false;

  explicit operator bool() const { return present; }
  int64_t bytes() const { return shape.elements() * SizeOf(dtype); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

// An element of a tensor whose type is known only at run time.
inline const void* Advance(const void* data, DType dtype, int64_t elements) {
  return static_cast<const char*>(data) + elements * SizeOf(dtype);
}
inline void* Advance(void* data, DType dtype, int64_t elements) {
  return static_cast<char*>(data) + elements * SizeOf(dtype);
}

// The tensors of one call, under the names that the ops give them. The results of a gradient op
// are Operands too, each gradient standing in the place of its input.
struct Operands {
  std::vector<Tensor> features;
  Tensor boxes, box_indices, boxes_per_image, levels, offsets, mask, filters;
  // XLA pads a dynamic number of boxes; this int32 scalar says how many are real.
  Tensor box_count;
  // The result of an op; as an input, the gradient of that result.
  Tensor output;

  void Add(std::string_view name, Tensor tensor);

  // Visits the tensors that can be results.
  template <class Visit>
  void ForEach(Visit visit) const {
    for (const Tensor& level : features) visit(level);
    for (const Tensor* tensor : {&offsets, &mask, &filters, &output}) {
      if (*tensor) visit(*tensor);
    }
  }
};

std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, DType dtype);

inline bool Known(int64_t size) { return size != kUnknown; }
inline bool Differ(int64_t a, int64_t b) { return Known(a) && Known(b) && a != b; }
// kUnknown if either is. Refuses a product that overflows.
int64_t Product(int64_t a, int64_t b);

// Refuses a tensor that cannot have the `expected` shape, which `meaning` spells out.
// Returns all that the two know together.
Shape CheckShape(std::string_view name, const Tensor& tensor, Shape expected,
                 std::string_view meaning);
void CheckType(std::string_view name, const Tensor& tensor, DType expected);
// Checks the type, rank and limits of a feature map, and returns its four sizes.
Shape CheckFeatures(const Tensor& features);

}  // namespace tf_roiops
