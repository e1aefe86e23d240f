// The CPU back end's one entry point.
#pragma once

#include <optional>

#include "cc/core/family_table.h"
#include "cc/core/op.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::cpu {

// Writes every element of `results`, which are those of op.Plan(inputs) with memory behind them.
void Run(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool);

struct Family {
  // Every shape has its channels last, and so has the memory, but for the case below.
  decltype(&Run) run;
  // Whether an op with `channels_first` writes its output that way itself, a piece at a time while
  // that is in cache. Not asked of gradient and tangent ops.
  bool (*writes_channels_first)(const Op& op) = [](const Op&) { return false; };
  // If the op touches little of a map that is input number `input`, the pixels that it touches.
  // With `channels_first`, only those pixels of the map or of its gradient are then transposed. The
  // later inputs are ready to be read.
  std::optional<std::vector<PixelRun>> (*few_pixels)(const Op& op, const Operands& inputs,
                                                     int input) = nullptr;
};
using Families = FamilyTable<Family>;

}  // namespace tf_roiops::cpu
