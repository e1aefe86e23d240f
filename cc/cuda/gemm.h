// Matrix products on the tensor cores.
#pragma once

#include "cc/cuda/device.h"

namespace tf_roiops::cuda {

// Row-major. Matrix n of a batch starts at data + n * batch_stride.
struct Matrices {
  const void* data;
  int row_stride, batch_stride;
  bool transposed;
  // The stride between the elements of a row. Only MultiplyGroups accepts a value other than 1.
  int inner_stride = 1;

  TF_ROIOPS_INLINE int64_t Offset(int batch, int64_t row, int64_t column) const {
    return int64_t{batch} * batch_stride + (transposed ? column * row_stride + row * inner_stride
                                                       : row * row_stride + column * inner_stride);
  }
};

// c = a b, or c += a b, summed in at least float32. `c` is never transposed, and has either the
// inputs' type or their precision.
struct Gemm {
  DType input_type, output_type;
  int batch, rows, columns, depth;
  Matrices a, b, c;
  bool accumulate;
  // If not null, PartialSumBytes of scratch in which MultiplyGroups may split a long depth.
  void* partial_sums = nullptr;
};

// The most columns that a matrix can have and be thin.
constexpr int kThinColumns = 8;
// The scratch that splitting the product's depth takes, or 0 if it should not be split.
int64_t PartialSumBytes(const Gemm& gemm);

void Multiply(const Gemm& gemm, const Device& device);
// As Multiply, with kernels of our own for the thin matrices of small groups.
void MultiplyGroups(const Gemm& gemm, const Device& device);

}  // namespace tf_roiops::cuda
