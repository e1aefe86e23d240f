// The operands of the op that resizes maps and volumes.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::resizing {

constexpr std::string_view kFamily = "resizing";

constexpr Operand kFeatures = Input("features", Type::kValue, Role::kLinear).Dynamic(0).Channels(1);
// Of shape [sizes..., 0]. A shape, unlike a tensor's values, is known on the host for any device.
// It is left out if the attribute `scale_factors` gives the sizes.
constexpr Operand kCanvas = Input("canvas", Type::kInteger, Role::kConstant).Optional("Tcanvas");
constexpr Operand kResized = Result("resized", Type::kValue).Dynamic(0).Channels(1);

}  // namespace tf_roiops::resizing
