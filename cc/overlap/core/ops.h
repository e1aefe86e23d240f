// The operands of the ops that compare boxes.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::overlap {

constexpr std::string_view kFamily = "overlap";

// XLA's padding does no harm: a box of zeros overlaps nothing, and a NaN score is left out.
constexpr Operand Padded(std::string_view name, Type type, Role role) {
  return Input(name, type, role).Dynamic(Operand::kEveryAxis);
}

constexpr Operand kBoxes1 = Padded("boxes1", Type::kPosition, Role::kPosition).GradientApart();
constexpr Operand kBoxes2 = Padded("boxes2", Type::kPosition, Role::kPosition).GradientApart();
constexpr Operand kOverlaps = Result("overlaps", Type::kPosition).Dynamic(Operand::kEveryAxis);

constexpr Operand kBoxes = Padded("boxes", Type::kPosition, Role::kConstant);
constexpr Operand kScores = Padded("scores", Type::kPosition, Role::kConstant);
constexpr Operand kClasses =
    Padded("classes", Type::kInteger, Role::kConstant).Optional("Tclasses");
// An input, so that it has the scores' precision.
constexpr Operand kScoreThreshold =
    Input("score_threshold", Type::kPosition, Role::kConstant).Optional("Tthreshold");
constexpr Operand kKept = Result("kept", Type::kInteger).Dynamic(Operand::kEveryAxis);

}  // namespace tf_roiops::overlap
