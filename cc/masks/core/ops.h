// The operands of the ops that paste masks into an image.
#pragma once

#include "cc/core/operand.h"

namespace tf_roiops::masks {

constexpr std::string_view kFamily = "masks";

// Under XLA the first axis may be dynamic. Its padding is boxes with no area.
constexpr Operand kMasks = Input("masks", Type::kValue, Role::kConstant).Dynamic(0);
constexpr Operand kBoxes = Input("boxes", Type::kPosition, Role::kConstant).Dynamic(0);
// Of shape [height, width, 0]. A shape, unlike a tensor's values, is known on the host for any
// device.
constexpr Operand kCanvas = Input("canvas", Type::kInteger, Role::kConstant);
constexpr Operand kPasted = Result("pasted", Type::kByte).Dynamic(0);
constexpr Operand kPastedValues = Result("pasted", Type::kValue).Dynamic(0);

}  // namespace tf_roiops::masks
