// The options, checks and sizes of the ops that pool boxes.
#pragma once

#include "cc/core/attributes.h"
#include "cc/core/tensor.h"

namespace tf_roiops {

constexpr int kMaxLevels = 16;
constexpr int kMaxBinsPerAxis = 1 << 15;
constexpr int kMaxSamplingRatio = 1024;
constexpr int kMaxCoordinate = 1 << 20;  // In map pixels.

enum class BoxKind {
  kRoiAlign,
  kMultilevelRoiAlign,
  kRoiAlignRotated,
  kRoiPool,
  kPsRoiPool,
  kPsRoiAlign,
  kDeformPsRoiPool
};

enum class Convention { kMxnet, kTorchvision };

struct BoxOptions {
  BoxKind kind;
  int bins[2];
  // Position-sensitive ops give each cell of this grid its own channels.
  int cells[2] = {1, 1};
  // Samples per bin; 0 is adaptive.
  int samples[2] = {0, 0};
  int levels = 1;
  float scales[kMaxLevels];
  bool aligned = true;
  bool maximum = false;
  Convention convention = Convention::kMxnet;
  float offset_scale = 0;
  // Anticlockwise radians per unit of a box's angle.
  double angle_scale = 0;
  float canonical_size = 1;
  // The position among the maps that a box of the canonical size goes to.
  int canonical_map = 0;
};

// An optional int32 or int64 tensor.
struct Integers {
  const void* data;
  bool present, wide;

  TF_ROIOPS_INLINE int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

struct Level {
  int size[2];
  const void* features;
};

// The bins that fall in some cells, when a grid of `cells` is stretched over `bins`.
TF_ROIOPS_INLINE Span BinsInCells(Span span, int cells, int bins) {
  return {(span.begin * bins + cells - 1) / cells, (span.end * bins + cells - 1) / cells};
}

// One call of a box op. Plain data, so that a CUDA kernel can take it by value.
struct BoxProblem : BoxOptions {
  DType dtype;
  int images;
  int channels;  // Of the output.
  Level maps[kMaxLevels];

  int box_count;  // Padding included.
  int columns;
  bool index_column;
  int rows_per_image;  // Not 0 only for [B, N, 4] boxes.
  const void* boxes;
  Integers box_indices, boxes_per_image, box_levels, real_boxes;

  const void* offsets;  // May be null.
  int parts[2];
  int classes;

  TF_ROIOPS_INLINE int bin_count() const { return bins[kY] * bins[kX]; }
  TF_ROIOPS_INLINE int cell_count() const { return cells[kY] * cells[kX]; }
  TF_ROIOPS_INLINE int64_t map_channels() const { return int64_t{channels} * cell_count(); }
  TF_ROIOPS_INLINE int class_channels() const { return channels / classes; }
  TF_ROIOPS_INLINE int64_t offsets_per_box() const {
    return int64_t{2} * parts[kY] * parts[kX] * classes;
  }
  // Where an image starts in its level's tensor, in elements.
  TF_ROIOPS_INLINE int64_t ImageStart(int level, int image) const {
    return map_channels() * image * maps[level].size[kY] * maps[level].size[kX];
  }
  // Where a bin starts in the output, in elements.
  TF_ROIOPS_INLINE int64_t BinStart(int box, int i, int j) const {
    return (int64_t{box} * bin_count() + i * bins[kX] + j) * channels;
  }
  TF_ROIOPS_INLINE int CellOf(int axis, int bin) const {
    return cells[axis] == 1 ? 0 : bin * cells[axis] / bins[axis];
  }
  // The bins that read a range of cells.
  TF_ROIOPS_INLINE Span BinsOf(int axis, Span span) const {
    return BinsInCells(span, cells[axis], bins[axis]);
  }
};

BoxOptions ParseOptions(BoxKind kind, const Attributes& attributes);
Shape OutputShape(const BoxOptions& options, const Operands& inputs);
// For inputs that OutputShape accepted.
BoxProblem MakeProblem(const BoxOptions& options, const Operands& inputs);

}  // namespace tf_roiops
