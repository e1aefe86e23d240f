// Checks of shapes, any part of which may be unknown. A refusal gives the tensor's name.
#pragma once

#include <string_view>

#include "cc/core/tensor.h"

namespace tf_roiops {

// Refuses a tensor that cannot have the `expected` shape, which `meaning` describes in words.
// Returns the shape with every size that either of the two knows. An optional tensor that was left
// out passes.
Shape CheckShape(const Tensor& tensor, Shape expected, std::string_view meaning);

// Checks the rank and limits of a channels-last map, and returns its four sizes.
Shape CheckMap(const Tensor& map);

}  // namespace tf_roiops
