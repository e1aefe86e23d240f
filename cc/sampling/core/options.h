// The attributes of the sampling ops, read and checked.
#pragma once

#include "cc/core/stencil.h"
#include "cc/core/window.h"

namespace tf_roiops::sampling {

constexpr int kMaxLevels = 32;
// The most samples in one sum.
constexpr int kMaxPoints = 1 << 14;

enum class Kind { kGrid, kFlow, kAttention, kAggregate };

struct Options {
  Kind kind;
  Rule rule;
  // For grid_sample: whether coordinates run from -1 to 1, rather than counting pixels.
  bool normalized;
  // For attention: level i has the points up to level_ends[i]. `levels` is 0 if points_per_level
  // was not given, and MakeProblem then fills both from the shape of the locations.
  int levels, level_ends[kMaxLevels];
  // These three are for deform_aggregate.
  Window window;
  float offset_scale;
  bool remove_center;

  TF_ROIOPS_INLINE int taps() const {
    return window.kernel[kY] * window.kernel[kX] - remove_center;
  }
};

Options ParseOptions(Kind kind, const Attributes& attributes);

}  // namespace tf_roiops::sampling
