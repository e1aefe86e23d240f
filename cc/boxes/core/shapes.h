// Checks the shapes of a box op's inputs.
#pragma once

#include "cc/boxes/core/options.h"
#include "cc/core/operand.h"

namespace tf_roiops::boxes {

Shape OutputShape(const BoxOptions& options, const Operands& inputs);

}  // namespace tf_roiops::boxes
