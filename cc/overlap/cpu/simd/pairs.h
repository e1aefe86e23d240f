// Rejects pairs of boxes and measures the rest, a vector of pairs at a time.
#pragma once

#include "cc/cpu/simd/microkernel.h"
#include "cc/overlap/core/box.h"

namespace tf_roiops::overlap::cpu {

using namespace tf_roiops::cpu;

// The most pairs that are measured in one call.
constexpr int kBatch = 256;

// The bounds of consecutive boxes. A vector may be read past the last.
struct BoundsColumns {
  const float *x, *y, *reach_x, *reach_y;
};

template <class P>
struct Pairs {
  const Box<P>*own[kBatch], *other[kBatch];
  int count = 0;
  bool own_is_first = true, over_first = false;
};

template <class P>
struct PairKernels {
  template <InstructionSet>
  static PairKernels For(DType dtype);

  // Lists in order those of `count` boxes that may overlap `one`, and returns their number. It may
  // write up to a vector past the last.
  int (*find_near)(const Bounds<float>& one, BoundsColumns others, int count, int32_t* near);
  // `ratios` writes each pair's overlap. `slopes` writes a row of kBatch for each Slope of the own
  // boxes.
  void (*ratios)(const Pairs<P>& pairs, P* ratios);
  void (*slopes)(const Pairs<P>& pairs, P* slopes);
};

}  // namespace tf_roiops::overlap::cpu
