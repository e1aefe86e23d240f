// Matrix products of cache-sized tiles.
#pragma once

#include "cc/cpu/simd/convert.h"

namespace tf_roiops::cpu {

// c = a b, or c += a b. The inner dimension is `segments` runs of `depth`. The columns of b come in
// panels of MatrixKernels::panel_width. Rows of b and c may be read up to a vector past their end.
template <class P>
struct MatrixProduct {
  int rows, columns, segments, depth;
  const P* a;
  int64_t a_row, a_segment, a_depth;
  const P* b;
  int64_t b_panel, b_segment, b_depth;
  P* c;
  int64_t c_row;
  bool accumulate;
};

template <class P>
struct MatrixKernels {
  template <InstructionSet>
  static MatrixKernels For(DType dtype);

  int panel_width;
  void (*multiply)(const MatrixProduct<P>& product);
  // Each element of a and b holds two bfloat16 that follow each other in the inner dimension. These
  // two need HasFastPairProducts.
  void (*multiply_pairs)(const MatrixProduct<P>& product) = nullptr;
  // Makes one row of such pairs from every two runs of bfloat16. A last run alone gets zeros.
  void (*pair_runs)(Source from, P* to, Runs runs) = nullptr;
};

}  // namespace tf_roiops::cpu
