// The options, checks and sizes of deformable convolution and of deform_im2col.
//
// A location is one pixel of the output, and a tap is one position of the kernel. Each tap of each
// location takes one bilinear sample of the map. A location's column is all of its samples, as
// [tap][channel]. deform_im2col returns the columns, and a convolution multiplies them by filters.
//
// Channels are grouped in two independent ways. Those of an offset group share their offsets and
// mask. Those of a group are connected only to the same group's outputs.
#pragma once

#include "cc/convolution/core/ops.h"
#include "cc/core/stencil.h"
#include "cc/core/window.h"

namespace tf_roiops::convolution {

enum class ConvKind { kConvolution, kColumns };

// A convolution takes the kernel's size from its filters.
struct ConvOptions : Window {
  ConvKind kind;
  Border border;
};

// One call, as plain data so that a CUDA kernel can take it by value. Locations are numbered
// through the whole batch.
struct ConvProblem : ConvOptions {
  DType dtype;
  int images, size[2], channels;
  int out_size[2], out_channels;
  int offset_groups, groups;
  const void *features, *offsets, *mask, *filters;

  TF_ROIOPS_INLINE int taps() const { return kernel[kY] * kernel[kX]; }
  TF_ROIOPS_INLINE int64_t pixels() const { return int64_t{size[kY]} * size[kX]; }
  TF_ROIOPS_INLINE int64_t image_locations() const { return int64_t{out_size[kY]} * out_size[kX]; }
  TF_ROIOPS_INLINE int64_t locations() const { return images * image_locations(); }
  TF_ROIOPS_INLINE int64_t column_size() const { return int64_t{taps()} * channels; }
  TF_ROIOPS_INLINE int offset_group_channels() const { return channels / offset_groups; }
  TF_ROIOPS_INLINE int group_inputs() const { return channels / groups; }
  TF_ROIOPS_INLINE int group_outputs() const { return out_channels / groups; }
  // With nothing to sum, every result is zeros.
  bool empty() const { return !locations() || !channels || !out_channels; }
  // The index of a sample's value in the mask. Its (y, x) offset starts at twice this index.
  TF_ROIOPS_INLINE int64_t SampleIndex(int64_t location, int offset_group, int tap) const {
    return (location * offset_groups + offset_group) * taps() + tap;
  }
};

ConvOptions ParseOptions(ConvKind kind, const Attributes& attributes);
Shape OutputShape(const ConvOptions& options, const Operands& inputs);
// For inputs that OutputShape accepted.
ConvProblem MakeProblem(const ConvOptions& options, const Operands& inputs);

}  // namespace tf_roiops::convolution
