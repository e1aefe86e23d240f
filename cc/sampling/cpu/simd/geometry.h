// Works out the stencils of a chunk of samples, a vector of them at a time.
#pragma once

#include "cc/cpu/simd/microkernel.h"
#include "cc/sampling/core/options.h"

namespace tf_roiops::sampling::cpu {

using namespace tf_roiops::cpu;

// What all chunks of a call share. Sample i is point i % points of the chunk's site i / points.
// Each array has an entry for each sample, up to the pitch.
template <class P>
struct Pattern {
  Rule rule;
  int axes, points, pitch;
  int sites_per_row, row_step[2], column_step[2];
  // The samples from one site to the next, in the tensors of positions and weights.
  int64_t site_stride;
  const P *shift[3], *scale[3], *origin[3], *size[3];
  const int32_t *stride[3], *first_pixel, *site;
};

// Memory to fetch during the arithmetic, which would otherwise leave the bus idle.
struct Upcoming {
  uintptr_t address;
  int64_t runs, run_bytes, stride;
};

// Consecutive sites of one image, for one group.
template <class P>
struct Chunk {
  int64_t first_site;
  int sites;
  // Those of its first sample, and the ends of their tensors. Weights may be null.
  const P *positions, *positions_end, *weights, *weights_end;
  // Of kChunkArrays * pitch. `locate` fills it, and `differentiate` uses that.
  P* scratch;
  Upcoming upcoming[3];
};
constexpr int kChunkArrays = 10;

// Corner c of sample i is entry c * pitch + i of `pixels`, `weights` and `dots`.
template <class P>
struct GeometryKernels {
  template <InstructionSet>
  static GeometryKernels For(DType dtype);

  void (*locate)(const Pattern<P>& pattern, const Chunk<P>& chunk, int32_t* pixels, P* weights);
  // From each pixel's dot product with the gradient. Either result may be null.
  void (*differentiate)(const Pattern<P>& pattern, const Chunk<P>& chunk, const P* dots,
                        P* of_positions, P* of_weights);
  // The pixels that are read. `same` says whether each corner reads just one, for all samples.
  Span (*reach)(const int32_t* pixels, int pitch, int corners, int count, bool* same);
  // Lists the samples that read any of some pixels, and returns their number.
  int (*select)(const int32_t* pixels, int pitch, int corners, int count, Span band, int* samples);
};

}  // namespace tf_roiops::sampling::cpu
