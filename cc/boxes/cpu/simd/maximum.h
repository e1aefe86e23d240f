// The inner loops of the ops that take a maximum. ../maximum.cc walks through an example.
#pragma once

#include "cc/boxes/cpu/simd/bin_gradients.h"

namespace tf_roiops::boxes::cpu {

// The two pixels of a candidate along one axis. A candidate that is a whole pixel uses only index
// 0.
template <class P>
struct Candidate {
  int64_t offset[2];
  P weight[2];
  // Where each pixel lies in the sums of a backward pass, or -1 if it belongs to another tile.
  int64_t sum_offset[2];
  // Samples off the map take part with a value of 0. One such candidate stands for a whole run of
  // them.
  bool outside;
};

// A row of bins. Bin j crosses each of `rows` with the columns from starts[j] up to starts[j + 1].
template <class P>
struct CandidateRow {
  const Candidate<P>* rows;
  int row_count;
  const Candidate<P>* columns;
  const int* starts;
  int bins;
  bool whole_pixels;
};

template <class P>
struct MaximumKernels {
  template <InstructionSet>
  static MaximumKernels For(DType dtype);

  void (*pool)(const CandidateRow<P>& row, Source map, int channels, void* out, bool stream);
  // Finds each maximum, and reads `other` there.
  void (*select)(const CandidateRow<P>& row, Source map, Source other, int channels, void* out);
  // Gives each bin and channel the number of its winner among the candidates.
  void (*find)(const CandidateRow<P>& row, Source map, int channels, uint32_t* winners);
  // Finds each maximum again, and adds the bin's gradient there.
  void (*scatter)(const CandidateRow<P>& row, Source map, BinGradients grad, int channels, P* sums);
};

}  // namespace tf_roiops::boxes::cpu
