// Maxima over pixels or samples, and the way back to them.
#pragma once

#include "cc/boxes/cpu/simd/bin_gradients.h"

namespace tf_roiops::boxes::cpu {

// A sample's place along one axis, for maxima. A whole pixel uses only index 0.
template <class P>
struct Candidate {
  int64_t offset[2];
  P weight[2];
  // In the sums of a backward pass; negative where the pixel belongs to another tile.
  int64_t sum_offset[2];
  // Stands for a run of samples off the map, which take part as 0.
  bool outside;
};

// As an average's BinRow, with candidates in row-major order.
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
