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
  // Of a grid.
  bool normalized;
  // Of attention: where each level's points end. No levels, if the shapes are to say.
  int levels, level_ends[kMaxLevels];
  // Of aggregation.
  Window window;
  float offset_scale;
  bool remove_center;

  TF_ROIOPS_INLINE int taps() const {
    return window.kernel[kY] * window.kernel[kX] - remove_center;
  }
};

Options ParseOptions(Kind kind, const Attributes& attributes);

}  // namespace tf_roiops::sampling
