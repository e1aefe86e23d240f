#pragma once

#include "cc/cpu/thread_pool.h"
#include "cc/matching/core/anchors.h"
#include "cc/matching/core/assignment.h"

namespace tf_roiops::matching::cpu {

using namespace tf_roiops::cpu;

template <class P>
void Assign(const Assignment<P>& problem, int32_t* result, const ThreadPool& pool);

template <class P>
void MatchAnchors(const AnchorMatching<P>& problem, int32_t* result, const ThreadPool& pool);

}  // namespace tf_roiops::matching::cpu
