// The wide path's geometry: works out the stencils of a chunk, with a sample in each lane.
#pragma once

#include "cc/cpu/simd/microkernel.h"
#include "cc/sampling/core/options.h"

namespace tf_roiops::sampling::cpu {

using namespace tf_roiops::cpu;

// The frames of a chunk's samples, which are the same for every chunk of a call. Sample i is point
// i % points of the chunk's query i / points. Each array has `pitch` entries, one for each sample
// and some to spare.
template <class P>
struct Pattern {
  Rule rule;
  int axes, points, pitch;
  int queries_per_row, row_step[2], column_step[2];
  // How many samples lie from one query to the next in the tensors of positions and weights. It is
  // more than `points` if there are several groups.
  int64_t query_stride;
  const P *shift[3], *scale[3], *origin[3], *size[3];
  const int32_t *stride[3], *first_pixel, *query;
};

// Memory to prefetch during the arithmetic, which would otherwise leave the bus idle.
struct Upcoming {
  uintptr_t address;
  int64_t runs, run_bytes, stride;
};

// Consecutive queries of one image, for one group.
template <class P>
struct Chunk {
  int64_t first_query;
  int queries;
  // The positions and weights of its first sample, and the ends of those tensors. `weights` may be
  // null.
  const P *positions, *positions_end, *weights, *weights_end;
  // Has kChunkArrays * pitch elements. `locate` leaves the coordinates here for `differentiate`.
  P* scratch;
  Upcoming upcoming[3];
};
constexpr int kChunkArrays = 10;

// Corner c of sample i is entry c * pitch + i of `pixels`, `weights` and `dots`.
template <class P>
struct GeometryKernels {
  template <InstructionSet>
  static GeometryKernels For(DType dtype);

  // Gives each corner its pixel's number, or -1, and its weight times the sample's own weight.
  void (*locate)(const Pattern<P>& pattern, const Chunk<P>& chunk, int32_t* pixels, P* weights);
  // Writes the gradients of the chunk's positions and weights. Either may be null. `dots` holds
  // each corner's pixel dotted with the output's gradient. Call it after `locate`.
  void (*differentiate)(const Pattern<P>& pattern, const Chunk<P>& chunk, const P* dots,
                        P* position_grad, P* weight_grad);
  // Returns the range of the pixels that are read. Sets `same` if all samples read the same pixels.
  Span (*reach)(const int32_t* pixels, int pitch, int corners, int count, bool* same);
  // Lists in order the samples that have a corner in the band, and returns their number.
  int (*select)(const int32_t* pixels, int pitch, int corners, int count, Span band, int* samples);
};

}  // namespace tf_roiops::sampling::cpu
