#include "cc/core/tensor.h"

#include <algorithm>
#include <utility>

#include "cc/core/error.h"

namespace tf_roiops {

int64_t Shape::elements() const {
  if (std::count(sizes.begin(), sizes.end(), 0)) return 0;
  int64_t product = has_rank ? 1 : kUnknown;
  for (const int64_t size : sizes) product = Product(product, size);
  return product;
}

void Operands::Add(std::string_view name, Tensor tensor) {
  static constexpr std::pair<std::string_view, Tensor Operands::*> kSingles[] = {
      {"boxes", &Operands::boxes},
      {"box_indices", &Operands::box_indices},
      {"boxes_per_image", &Operands::boxes_per_image},
      {"levels", &Operands::levels},
      {"offsets", &Operands::offsets},
      {"mask", &Operands::mask},
      {"filters", &Operands::filters},
      {"box_count", &Operands::box_count},
      {"output", &Operands::output},
      {"grad", &Operands::output}};
  tensor.present = true;
  if (name == "features") return features.push_back(std::move(tensor));
  for (const auto& [single, member] : kSingles) {
    if (single != name) continue;
    if (this->*member) Refuse(name, " must be one tensor, got several");
    this->*member = std::move(tensor);
    return;
  }
  Refuse("there is no argument called ", name);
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
  static constexpr const char* kNames[] = {"float16", "bfloat16", "float32",
                                           "float64", "int32",    "int64"};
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

Shape CheckShape(std::string_view name, const Tensor& tensor, Shape expected,
                 std::string_view meaning) {
  const Shape& shape = tensor.shape;
  if (!expected.has_rank) return shape;
  if (!shape.has_rank) return expected;
  if (!std::equal(shape.sizes.begin(), shape.sizes.end(), expected.sizes.begin(),
                  expected.sizes.end(), [](int64_t a, int64_t b) { return !Differ(a, b); })) {
    Refuse(name, " must have rank ", expected.rank(), " and shape ", expected, " (", meaning,
           "), got ", shape);
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    expected.sizes[axis] = Max(expected[axis], shape[axis]);
  }
  return expected;
}

void CheckType(std::string_view name, const Tensor& tensor, DType expected) {
  if (tensor.dtype != expected) Refuse(name, " must be ", expected, ", got ", tensor.dtype);
}

Shape CheckFeatures(const Tensor& features) {
  if (features.dtype > DType::kFloat64) Refuse("features must be floats, got ", features.dtype);
  Shape shape = CheckShape("features", features, {{kUnknown, kUnknown, kUnknown, kUnknown}},
                           "batch, height, width, channels");
  if (std::max({shape[0], shape[1], shape[2]}) > kMaxSide || shape[3] > kMaxCount) {
    Refuse("features may have a batch, height and width of at most ", kMaxSide, " and ", kMaxCount,
           " channels, got ", shape);
  }
  return shape;
}

}  // namespace tf_roiops
