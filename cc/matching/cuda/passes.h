#pragma once

#include "cc/cuda/device.h"
#include "cc/matching/core/anchors.h"
#include "cc/matching/core/assignment.h"

namespace tf_roiops::matching::cuda {

using namespace tf_roiops::cuda;

template <class P>
void Assign(const Assignment<P>& problem, int32_t* result, const Device& device);

template <class P>
void MatchAnchors(const AnchorMatching<P>& problem, int32_t* result, const Device& device);

}  // namespace tf_roiops::matching::cuda
