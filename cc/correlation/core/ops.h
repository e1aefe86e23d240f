// The operands of correlation.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::correlation {

constexpr std::string_view kFamily = "correlation";

// The batch may be dynamic.
constexpr Operand kFeatures1 =
    Input("features1", Type::kValue, Role::kLinear).Dynamic(0).Channels(1);
constexpr Operand kFeatures2 =
    Input("features2", Type::kValue, Role::kLinear).Dynamic(0).Channels(1);
constexpr Operand kOutput = Result("output", Type::kValue).Dynamic(0).Channels(1);

}  // namespace tf_roiops::correlation
