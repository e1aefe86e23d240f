// A position-sensitive bin reads channels that lie far apart, a sector of memory for each. Where
// the bins are many enough to repay it, a pass works on a copy with each cell's channels adjacent.
#pragma once

#include "cc/boxes/cuda/call.h"

namespace tf_roiops::boxes::cuda {

bool IsWorthRepacking(const BoxCall& call);

// The same call, reading such a copy of the features if that is worth it.
BoxCall WithBestLayout(const BoxCall& call);

// Writes repacked sums, in the precision of the call, to a gradient of the features.
void Unpack(const BoxCall& call, const void* sums, void* gradient);

}  // namespace tf_roiops::boxes::cuda
