// Matrix products of cache-sized tiles.
#pragma once

#include "cc/cpu/simd/convert.h"

namespace tf_roiops::cpu {

// c = a b, or with `accumulate` c += a b. The inner dimension is made of `segments` runs of length
// `depth`. The columns of b come in panels of MatrixKernels::panel_width. Each int64_t is a stride:
// a_row, for example, leads from one row of a to the next. Rows of b and c may be read up to a
// vector past their end.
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
  // The same product, where each element of a and b holds two bfloat16 that are neighbours in the
  // inner dimension. Call this and `pair_runs` only if HasFastPairProducts is true.
  void (*multiply_pairs)(const MatrixProduct<P>& product) = nullptr;
  // Makes one row of such pairs from every two runs of bfloat16. An odd last run is paired with
  // zeros.
  void (*pair_runs)(Source from, P* to, Runs runs) = nullptr;
};

}  // namespace tf_roiops::cpu
