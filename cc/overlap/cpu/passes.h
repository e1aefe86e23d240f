#pragma once

#include "cc/cpu/thread_pool.h"
#include "cc/overlap/core/problem.h"

namespace tf_roiops::overlap::cpu {

using namespace tf_roiops::cpu;

// Writes the overlaps or, in a backward pass, the gradient of the own boxes.
template <class P>
void Compare(const Comparison<P>& problem, P* result, const ThreadPool& pool);

template <class P>
void Suppress(const Suppression<P>& problem, int32_t* kept, const ThreadPool& pool);

}  // namespace tf_roiops::overlap::cpu
