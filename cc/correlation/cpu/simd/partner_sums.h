// The backward pass's inner loop: a banded matrix of weights times a row of pixels. Each lane is a
// channel.
#pragma once

#include "cc/core/span.h"
#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::correlation::cpu {

using namespace tf_roiops::cpu;

// For each of a few pixels p, sums partner s of each row times a weight, for s - p among the steps.
// The places of partners and weights are offsets, since those for s = 0 may lie off their tensors.
template <class P>
struct PartnerSums {
  int pixels, rows, steps, depth;
  Span groups;
  // The s that are on the map.
  Span on_map;
  // From a pixel to the next, and from a partner to the next.
  int64_t pixel_stride;

  Source partners;
  int64_t first_partner, partner_row;

  const void* weights;
  int64_t first_weight, weight_row, weight_group, weight_pixel, weight_partner;

  P scale;
  void* sums;
};

template <class P>
struct PartnerKernels {
  template <InstructionSet>
  static PartnerKernels For(DType dtype);

  void (*sum)(const PartnerSums<P>& sums);
};

}  // namespace tf_roiops::correlation::cpu
