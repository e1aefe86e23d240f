#pragma once

#include "cc/cuda/device.h"
#include "cc/overlap/core/problem.h"

namespace tf_roiops::overlap::cuda {

using namespace tf_roiops::cuda;

// Writes the overlaps or, in a backward pass, the gradient of the own boxes.
template <class P>
void Compare(const Comparison<P>& problem, P* result, const Device& device);

template <class P>
void Suppress(const Suppression<P>& problem, int32_t* kept, const Device& device);

}  // namespace tf_roiops::overlap::cuda
