// Matrix products on the tensor cores.
#pragma once

#include "cc/cuda/device.h"

namespace tf_roiops::cuda {

// Row-major. Matrix n of a batch starts at data + n * batch_stride.
struct Matrices {
  const void* data;
  int row_stride, batch_stride;
  bool transposed;

  TF_ROIOPS_INLINE int64_t Offset(int batch, int64_t row, int64_t column) const {
    return int64_t{batch} * batch_stride +
           (transposed ? column * row_stride + row : row * row_stride + column);
  }
};

// c = a b, or c += a b, summed in at least float32. `c` is never transposed, and has either the
// inputs' type or their precision.
struct Gemm {
  DType input_type, output_type;
  int batch, rows, columns, depth;
  Matrices a, b, c;
  bool accumulate;
};

void Multiply(const Gemm& gemm, const Device& device);
// As Multiply, with a kernel of our own for the thin matrices of depthwise filters.
void MultiplyGroups(const Gemm& gemm, const Device& device);

}  // namespace tf_roiops::cuda
