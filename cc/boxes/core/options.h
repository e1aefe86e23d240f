// The attributes of the box ops, read and checked.
#pragma once

#include "cc/core/attributes.h"

namespace tf_roiops::boxes {

constexpr int kMaxLevels = 16;
constexpr int kMaxBinsPerAxis = 1 << 15;
constexpr int kMaxSamplingRatio = 1024;
constexpr int kMaxCoordinate = 1 << 20;  // In map pixels.

enum class BoxKind {
  kRoiAlign,
  kRoiAlignRotated,
  kRoiPool,
  kPsRoiPool,
  kPsRoiAlign,
  kDeformPsRoiPool
};

enum class Convention { kMxnet, kTorchvision };

inline bool MayLearnBoxes(BoxKind kind) { return kind <= BoxKind::kRoiAlignRotated; }

struct BoxOptions {
  BoxKind kind;
  // Whether the op takes a list of maps, even if that has only one.
  bool pyramid;
  int bins[2];
  // Position-sensitive ops give each cell of this grid its own channels.
  int cells[2] = {1, 1};
  // Samples per bin; 0 is adaptive.
  int samples[2] = {0, 0};
  int levels = 1;
  float scales[kMaxLevels];
  bool aligned = true;
  bool maximum = false;
  bool box_gradients = false;
  Convention convention = Convention::kMxnet;
  float offset_scale = 0;
  // Anticlockwise radians per unit of a box's angle.
  double angle_scale = 0;
  float canonical_size = 1;
  // The position among the maps that a box of the canonical size goes to.
  int canonical_map = 0;

  bool takes_whole_pixels() const {
    return kind == BoxKind::kRoiPool || kind == BoxKind::kPsRoiPool;
  }
  int coordinates() const { return kind == BoxKind::kRoiAlignRotated ? 5 : 4; }
};

BoxOptions ParseOptions(BoxKind kind, bool pyramid, const Attributes& attributes);

}  // namespace tf_roiops::boxes
