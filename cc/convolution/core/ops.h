// The operands of deformable convolution and its columns.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::convolution {

constexpr std::string_view kFamily = "convolution";

// The batch may be dynamic.
constexpr Operand kFeatures = Input("features", Type::kValue, Role::kLinear).Dynamic(0).Channels(1);
constexpr Operand kOffsets =
    Input("offsets", Type::kPosition, Role::kPosition).Dynamic(0).Channels(1);
constexpr Operand kMask =
    Input("mask", Type::kPosition, Role::kLinear).Optional("Tmask").Dynamic(0).Channels(1);
constexpr Operand kFilters = Input("filters", Type::kValue, Role::kLinear).GradientApart();
constexpr Operand kOutput = Result("output", Type::kValue).Dynamic(0).Channels(1);

}  // namespace tf_roiops::convolution
