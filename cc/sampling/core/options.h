// The attributes of the sampling ops, read and checked.
#pragma once

#include "cc/core/window.h"

namespace tf_roiops::sampling {

constexpr int kMaxLevels = 32;
// The most samples in one sum.
constexpr int kMaxPoints = 1 << 14;

enum class Kind { kGrid, kFlow, kAttention, kAggregate };
// kDiscrete rounds down, where kNearest rounds halves to even.
enum class Interpolation { kLinear, kNearest, kCubic, kDiscrete };
enum class Border { kZeros, kClamp, kReflect };

// How a position in pixels reads the map.
struct Rule {
  Interpolation interpolation;
  Border border;
  bool align_corners;

  TF_ROIOPS_INLINE bool reads_one_pixel() const {
    return interpolation == Interpolation::kNearest || interpolation == Interpolation::kDiscrete;
  }
};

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
