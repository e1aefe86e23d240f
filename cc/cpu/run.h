// The CPU back end's one entry point.
#pragma once

#include "cc/core/op.h"
#include "cc/cpu/host.h"

namespace tf_roiops::cpu {

// Writes every element of `results`, which are those of op.Plan(inputs) with memory behind them.
void Run(const Op& op, const Operands& inputs, const Operands& results, const Host& host);

}  // namespace tf_roiops::cpu
