// One call of linear_assignment, as the kernels see it.
#pragma once

#include "cc/core/op.h"
#include "cc/matching/core/ops.h"
#include "cc/matching/core/search.h"

namespace tf_roiops::matching {

struct Goal {
  bool maximize;
};

// The real part of one matrix. The solver calls its shorter side agents, and its longer side jobs.
struct Extent {
  int rows, columns;
  // If not, a count is out of range, and there are no rows and no columns.
  bool is_valid;

  TF_ROIOPS_INLINE bool rows_are_jobs() const { return rows > columns; }
  TF_ROIOPS_INLINE int agents() const { return Min(rows, columns); }
  TF_ROIOPS_INLINE int jobs() const { return Max(rows, columns); }
};

// Make it only for a result that is not empty.
template <class P>
struct Assignment : Goal {
  Assignment(const Op& op, const Operands& inputs, const Tensor& result)
      : Goal(op.options<Goal>()),
        costs(inputs[kCosts].as<P>()),
        row_counts(Integers::Of(inputs[kRowCounts])),
        column_counts(Integers::Of(inputs[kColumnCounts])),
        whole{int(inputs[kCosts].shape[-2]), int(inputs[kCosts].shape[-1]), true},
        problems(result.shape.elements() / whole.rows) {}

  TF_ROIOPS_INLINE const P* Matrix(int64_t problem) const {
    return costs + problem * whole.rows * whole.columns;
  }
  TF_ROIOPS_INLINE Extent ExtentOf(int64_t problem) const {
    const int64_t rows = row_counts.present ? row_counts[problem] : whole.rows;
    const int64_t columns = column_counts.present ? column_counts[problem] : whole.columns;
    const bool fits = Min(rows, columns) >= 0 && rows <= whole.rows && columns <= whole.columns;
    return fits ? Extent{int(rows), int(columns), true} : Extent{0, 0, false};
  }

  const P* costs;
  Integers row_counts, column_counts;
  Extent whole;
  int64_t problems;
};

}  // namespace tf_roiops::matching
