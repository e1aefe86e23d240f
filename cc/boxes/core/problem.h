// One call of a box op, as the kernels see it.
#pragma once

#include "cc/boxes/core/ops.h"
#include "cc/boxes/core/options.h"
#include "cc/core/span.h"

namespace tf_roiops::boxes {

struct Level {
  int size[2];
  const void* features;
};

// The bins that belong to a span of cells, when an axis has `cells` cells and `bins` bins.
TF_ROIOPS_INLINE Span BinsInCells(Span span, int cells, int bins) {
  return {(span.begin * bins + cells - 1) / cells, (span.end * bins + cells - 1) / cells};
}

// Plain data, so that a CUDA kernel can take it by value.
struct BoxProblem : BoxOptions {
  // The types of the output and of the map. They differ only for a map of bytes.
  DType dtype, map_dtype;
  int images;
  int channels;  // Of the output.
  Level maps[kMaxLevels];

  // The rows of the boxes' tensor, padding included.
  int padded_count;
  int columns;
  bool index_column;
  int rows_per_image;  // Not 0 only for [B, N, 4] boxes.
  const void* boxes;
  Integers box_indices, boxes_per_image, box_levels, real_count;

  const void* offsets;  // May be null.
  // Deformable pooling has one offset for each part of a grid over the box, and for each class. A
  // class is an equal share of the output's channels.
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

// For inputs that OutputShape accepted.
BoxProblem MakeProblem(const BoxOptions& options, const Operands& inputs);

}  // namespace tf_roiops::boxes
