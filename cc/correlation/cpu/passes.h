// The CPU passes of correlation. forward.cc and backward.cc each walk through an example, and
// ../core/search.h says what steps and partners are. Both need a problem that has pixels and
// channels.
#pragma once

#include "cc/correlation/core/problem.h"
#include "cc/cpu/thread_pool.h"

namespace tf_roiops::correlation::cpu {

using namespace tf_roiops::cpu;

template <class P>
void Correlate(const Op& op, const Operands& inputs, const Tensor& output, const ThreadPool& pool);

template <class P>
void WriteGradients(const Op& op, const Operands& inputs, const Operands& gradients,
                    const ThreadPool& pool);

// In multiply-adds, of which moving an output costs a few.
inline double WorkOf(const Problem& problem) {
  return double(problem.pixels()) * problem.outputs() * (problem.depth + 4);
}

}  // namespace tf_roiops::correlation::cpu
