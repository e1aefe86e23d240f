// The operands of the ops that sum interpolated samples.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::sampling {

constexpr std::string_view kFamily = "sampling";

// Every op takes a map and then positions, under names of its own. The batch may be dynamic.
constexpr Operand MapCalled(std::string_view name) {
  return Input(name, Type::kValue, Role::kLinear).Dynamic(0);
}
constexpr Operand PositionsCalled(std::string_view name) {
  return Input(name, Type::kPosition, Role::kPosition).Dynamic(0);
}
constexpr Operand kWeights = Input("weights", Type::kPosition, Role::kLinear).Dynamic(0);
constexpr Operand kLevelShapes = Input("level_shapes", Type::kInteger, Role::kConstant);
constexpr Operand kOutput = Result("output", Type::kValue).Dynamic(0);

}  // namespace tf_roiops::sampling
