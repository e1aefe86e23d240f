// The operands of the ops that pool boxes.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::boxes {

constexpr std::string_view kFamily = "boxes";

// The number of boxes may be dynamic.
constexpr Operand kFeatures = Input("features", Type::kValue, Role::kLinear).Channels(1);
constexpr Operand kBoxes = Input("boxes", Type::kPosition, Role::kConstant).Dynamic(-2);
constexpr Operand kBoxIndices =
    Input("box_indices", Type::kInteger, Role::kConstant).Optional("Tindices").Dynamic(-1);
constexpr Operand kBoxesPerImage =
    Input("boxes_per_image", Type::kInteger, Role::kConstant).Optional("Tcounts");
constexpr Operand kLevels =
    Input("levels", Type::kInteger, Role::kConstant).Optional("Tlevels").Dynamic(-1);
constexpr Operand kOffsets = Input("offsets", Type::kPosition, Role::kPosition)
                                 .Optional("Toffsets")
                                 .Dynamic(-4)
                                 .Channels(-3);
constexpr Operand kOutput = Result("output", Type::kValue).Dynamic(-4).Channels(-3);

}  // namespace tf_roiops::boxes
