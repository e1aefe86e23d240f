// The operands of the ops that match predictions with targets.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::matching {

constexpr std::string_view kFamily = "matching";

// XLA's padding is NaN, which is never read if the counts are given.
constexpr Operand Padded(std::string_view name, Type type) {
  return Input(name, type, Role::kConstant).Dynamic(Operand::kEveryAxis);
}

constexpr Operand kCosts = Padded("costs", Type::kPosition);
constexpr Operand kRowCounts = Padded("row_counts", Type::kInteger).Optional("Trows");
constexpr Operand kColumnCounts = Padded("column_counts", Type::kInteger).Optional("Tcolumns");

constexpr Operand kAnchors = Padded("anchors", Type::kPosition);
constexpr Operand kTargets = Padded("targets", Type::kPosition);
constexpr Operand kTargetCounts = Padded("target_counts", Type::kInteger).Optional("Tcounts");

constexpr Operand kMatches = Result("matches", Type::kInteger).Dynamic(Operand::kEveryAxis);

}  // namespace tf_roiops::matching
