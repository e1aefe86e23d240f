#include "cc/core/tensor.h"

#include <algorithm>

#include "cc/core/error.h"

namespace tf_roiops {

int64_t Shape::elements() const {
  if (std::count(sizes.begin(), sizes.end(), 0)) return 0;
  int64_t product = has_rank ? 1 : kUnknown;
  for (const int64_t size : sizes) product = Product(product, size);
  return product;
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  if (!shape.has_rank) return stream << "an unknown shape";
  stream << '[';
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis) stream << ", ";
    Known(shape[axis]) ? stream << shape[axis] : stream << '?';
  }
  return stream << ']';
}

std::ostream& operator<<(std::ostream& stream, DType dtype) {
  static constexpr const char* kNames[] = {"float16", "bfloat16", "float32", "float64",
                                           "int32",   "int64",    "uint8"};
  return stream << kNames[static_cast<int>(dtype)];
}

int64_t Product(int64_t a, int64_t b) {
  if (!Known(a) || !Known(b)) return kUnknown;
  int64_t product;
  // The margin leaves room to count bytes.
  if (__builtin_mul_overflow(a, b, &product) || product > int64_t{1} << 56) {
    Refuse("a tensor of ", a, " x ", b, " elements is too large");
  }
  return product;
}

}  // namespace tf_roiops
