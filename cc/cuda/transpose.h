// Moves channels between first and last.
#pragma once

#include "cc/core/channels.h"
#include "cc/cuda/device.h"

namespace tf_roiops::cuda {

void Transpose(const Transposition& copy, const Device& device);

}  // namespace tf_roiops::cuda
