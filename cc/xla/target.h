// The one custom call that every op becomes under XLA.
//
// Its attributes are `op` (the registry's name), `attributes` (as in core/attributes.h), `inputs`
// (each operand's name, with spaces between) and `tf32`. Its results are those of Op::Plan.
#pragma once

namespace tf_roiops {

constexpr char kCustomCallTarget[] = "tf_roiops";

}  // namespace tf_roiops
