// The solver's loop over jobs.
#pragma once

#include "cc/cpu/simd/microkernel.h"
#include "cc/matching/core/search.h"

namespace tf_roiops::matching::cpu {

using namespace tf_roiops::cpu;

// The loops take jobs in blocks of this many. Jobs that only fill a block have a price of
// -infinity.
constexpr int kJobBlock = 32;

template <class P>
struct AgentScan {
  const P* costs;
  double base;
  const double* prices;
  double* distances;
  const int* owners;
  // Scratch: half of kWidestVector for each block.
  double* least;
  int blocks;
};

template <class P>
struct ScanKernels {
  template <InstructionSet>
  static ScanKernels For(DType dtype);

  // By whether the costs are to be maximised, and then by whether the scan is a search's first.
  Nearest (*scan[2][2])(const AgentScan<P>& agent);
  // Takes whole blocks.
  bool (*are_sound)(const P* costs, int64_t count, bool maximize);
};

}  // namespace tf_roiops::matching::cpu
