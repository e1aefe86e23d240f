// Checks the inputs of the sampling ops.
#pragma once

#include "cc/core/op.h"
#include "cc/sampling/core/ops.h"
#include "cc/sampling/core/options.h"

namespace tf_roiops::sampling {

// These find the map and the positions among an op's inputs, or among its gradients.
inline const Tensor& MapIn(const Op& op, const Operands& operands) {
  return operands[op.spec().inputs[0]];
}
inline const Tensor& PositionsIn(const Op& op, const Operands& operands) {
  return operands[op.spec().inputs[1]];
}

Shape OutputShape(const Op& op, const Operands& inputs);

}  // namespace tf_roiops::sampling
