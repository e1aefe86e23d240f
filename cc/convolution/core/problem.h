// The options, checks and sizes of deformable convolution and its columns.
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

// One call. Plain data, so that a CUDA kernel can take it by value. An output position is a
// "site"; sites are numbered through the whole batch.
struct ConvProblem : ConvOptions {
  DType dtype;
  int images, size[2], channels;
  int out_size[2], out_channels;
  int offset_groups, groups;
  const void *features, *offsets, *mask, *filters;

  TF_ROIOPS_INLINE int taps() const { return kernel[kY] * kernel[kX]; }
  TF_ROIOPS_INLINE int64_t pixels() const { return int64_t{size[kY]} * size[kX]; }
  TF_ROIOPS_INLINE int64_t image_sites() const { return int64_t{out_size[kY]} * out_size[kX]; }
  TF_ROIOPS_INLINE int64_t sites() const { return images * image_sites(); }
  TF_ROIOPS_INLINE int64_t column_size() const { return int64_t{taps()} * channels; }
  TF_ROIOPS_INLINE int offset_group_channels() const { return channels / offset_groups; }
  TF_ROIOPS_INLINE int group_inputs() const { return channels / groups; }
  TF_ROIOPS_INLINE int group_outputs() const { return out_channels / groups; }
  // With nothing to sum, every result is zeros.
  bool empty() const { return !sites() || !channels || !out_channels; }
  // Indexes the mask, and pairs of offsets.
  TF_ROIOPS_INLINE int64_t SampleIndex(int64_t site, int offset_group, int tap) const {
    return (site * offset_groups + offset_group) * taps() + tap;
  }
};

ConvOptions ParseOptions(ConvKind kind, const Attributes& attributes);
Shape OutputShape(const ConvOptions& options, const Operands& inputs);
// For inputs that OutputShape accepted.
ConvProblem MakeProblem(const ConvOptions& options, const Operands& inputs);

}  // namespace tf_roiops::convolution
