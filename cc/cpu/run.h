// The CPU back end's one entry point.
#pragma once

#include <optional>

#include "cc/core/family_table.h"
#include "cc/core/op.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::cpu {

// Writes every element of `results`, which are those of op.Plan(inputs) with memory behind them.
void Run(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool);

// What a family of ops gives the CPU back end.
struct Family {
  // Runs an op. It sees every tensor with channels last, in shape and in memory. The one exception
  // is the memory of an output for which `writes_channels_first` is true.
  decltype(&Run) run;
  // Whether `run` transposes the output itself under `channels_first`, a piece at a time while that
  // piece is in cache. Gradient and tangent ops never do.
  bool (*writes_channels_first)(const Op& op) = [](const Op&) { return false; };
  // Under `channels_first`, lets an op that touches little of a map have only those pixels of the
  // map, or of its gradient, transposed. Returns them for input number `input`, or nothing to have
  // all of it transposed. Inputs are transposed from last to first, so this function may read the
  // inputs after that one.
  std::optional<std::vector<PixelRun>> (*few_pixels)(const Op& op, const Operands& inputs,
                                                     int input) = nullptr;
};

// A Family's `run`, made from its forms for float32 and float64 sums.
template <decltype(&Run) kInFloat, decltype(&Run) kInDouble>
void ByPrecision(const Op& op, const Operands& inputs, const Operands& results,
                 const ThreadPool& pool) {
  (inputs.dtype() == DType::kFloat64 ? kInDouble : kInFloat)(op, inputs, results, pool);
}

using Families = FamilyTable<Family>;

}  // namespace tf_roiops::cpu
