// Finds the pixels under a few boxes, so that the rest of a map need not be transposed for them.
#pragma once

#include <optional>

#include "cc/boxes/cpu/call.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::boxes::cpu {

// In order, and without overlaps. Nothing if the boxes may cover much of the level's map.
template <class P>
std::optional<std::vector<PixelRun>> PixelsUnderFewBoxes(const BoxCall<P>& call, int level);

}  // namespace tf_roiops::boxes::cpu
