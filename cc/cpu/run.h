// The CPU back end's one entry point.
#pragma once

#include "cc/core/family_table.h"
#include "cc/core/op.h"
#include "cc/cpu/thread_pool.h"

namespace tf_roiops::cpu {

// Writes every element of `results`, which are those of op.Plan(inputs) with memory behind them.
void Run(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool);

// Each family adds its own Run.
using Families = FamilyTable<decltype(&Run)>;

}  // namespace tf_roiops::cpu
