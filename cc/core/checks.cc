#include "cc/core/checks.h"

#include <algorithm>

#include "cc/core/error.h"

namespace tf_roiops {

Shape CheckShape(const Tensor& tensor, Shape expected, std::string_view meaning) {
  const Shape& shape = tensor.shape;
  if (!tensor || !shape.has_rank) return expected;
  if (!expected.has_rank) return shape;
  if (!std::equal(shape.sizes.begin(), shape.sizes.end(), expected.sizes.begin(),
                  expected.sizes.end(), [](int64_t a, int64_t b) { return !Differ(a, b); })) {
    Refuse(tensor.name, " must have rank ", expected.rank(), " and shape ", expected, " (", meaning,
           "), got ", shape);
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    expected.sizes[axis] = Max(expected[axis], shape[axis]);
  }
  return expected;
}

Shape CheckMap(const Tensor& map) {
  Shape shape =
      CheckShape(map, {{kUnknown, kUnknown, kUnknown, kUnknown}}, "batch, height, width, channels");
  if (std::max({shape[0], shape[1], shape[2]}) > kMaxSide || shape[3] > kMaxCount) {
    Refuse(map.name, " may have a batch, height and width of at most ", kMaxSide, " and ",
           kMaxCount, " channels, got ", shape);
  }
  return shape;
}

}  // namespace tf_roiops
