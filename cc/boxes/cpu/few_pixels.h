// Under channels_first, a map must be transposed before it is pooled. For a few small boxes that
// would take far longer than the pooling. So this finds the pixels under the boxes, and only those
// are transposed.
#pragma once

#include <optional>

#include "cc/boxes/cpu/call.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::boxes::cpu {

// Returns runs that are in order and do not overlap, or nothing if the boxes may cover more than
// half of the level's pixels.
template <class P>
std::optional<std::vector<PixelRun>> PixelsUnderFewBoxes(const BoxCall<P>& call, int level);

}  // namespace tf_roiops::boxes::cpu
