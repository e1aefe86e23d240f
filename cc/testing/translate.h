// From the C interface's structs to the core's, and from its exceptions to a status.
#pragma once

#include <cstdio>

#include "cc/core/error.h"
#include "cc/core/op.h"
#include "cc/testing/interface.h"

namespace tf_roiops::testing {

inline Tensor TensorOf(const RoiopsTensor& tensor) {
  return {
      tensor.name, DType(tensor.dtype), {{tensor.sizes, tensor.sizes + tensor.rank}}, tensor.data};
}

inline Operands OperandsOf(const RoiopsTensor* tensors, int count) {
  Operands operands;
  for (int i = 0; i < count; ++i) operands.tensors.push_back(TensorOf(tensors[i]));
  return operands;
}

// Calls action(op, inputs, results).
template <class Action>
RoiopsStatus Guarded(RoiopsCall* call, Action action) {
  try {
    action(Op(call->op, call->attributes), OperandsOf(call->inputs, call->input_count),
           OperandsOf(call->results, call->result_count));
    return kRoiopsOk;
  } catch (const std::exception& error) {
    std::snprintf(call->error, sizeof call->error, "%s", error.what());
    return dynamic_cast<const BadInput*>(&error) ? kRoiopsBadInput : kRoiopsFailed;
  }
}

}  // namespace tf_roiops::testing
