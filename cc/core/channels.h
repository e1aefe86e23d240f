// Lets kernels that want channels last run a call whose tensors have them first.
#pragma once

#include <functional>

#include "cc/core/op.h"

namespace tf_roiops {

// Turns [images][rows][parts][columns] into [images][columns][parts][rows].
struct Transposition {
  DType dtype;
  int64_t images, rows, parts, columns;
  const void* from;
  void* to;
  // The number of the input that it copies, or whose gradient it copies. It is -1 for an output.
  int input = -1;

  TF_ROIOPS_INLINE int64_t elements() const { return images * rows * parts * columns; }
};

// The same call with channels last, in scratch memory, and the copies to make before and after it.
struct ChannelsLastCall {
  // With `results_in_place` the kernels write channels first themselves, and only the results'
  // shapes change.
  ChannelsLastCall(const Op& op, const Operands& given_inputs, const Operands& given_results,
                   bool results_in_place, const std::function<void*(int64_t bytes)>& allocate);

  Operands inputs, results;
  std::vector<Transposition> before, after;
};

}  // namespace tf_roiops
