// What every CPU box kernel starts from: the boxes, read and checked, and the microkernels.
#pragma once

#include <vector>

#include "cc/boxes/core/box.h"
#include "cc/boxes/cpu/simd/average.h"
#include "cc/boxes/cpu/simd/maximum.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/memory.h"
#include "cc/cpu/simd/convert.h"
#include "cc/cpu/simd/taps.h"
#include "cc/cpu/thread_pool.h"

namespace tf_roiops::boxes::cpu {

template <class P>
struct Microkernels {
  DType dtype;
  AverageKernels<P> average = ActiveMicrokernels<AverageKernels<P>>(dtype);
  MaximumKernels<P> maximum = ActiveMicrokernels<MaximumKernels<P>>(dtype);
  ConvertKernels<P> convert = ActiveMicrokernels<ConvertKernels<P>>(dtype);
  TapKernels<P> taps = ActiveMicrokernels<TapKernels<P>>(dtype);
};

// How a window of one image lies in memory, in elements.
struct Layout {
  Span window[2];
  int64_t pixel_stride[2], cell_stride[2], channel_stride;
  int first_cell_row;

  int64_t Offset(int axis, int pixel, int cell) const {
    return (pixel - window[axis].begin) * pixel_stride[axis] +
           (cell - (axis == kY ? first_cell_row : 0)) * cell_stride[axis];
  }
};

template <class P>
class BoxCall {
 public:
  // Refuses a bad box by name.
  BoxCall(const BoxProblem& call, const ThreadPool& lent);

  const BoxProblem& problem;
  const Microkernels<P> kernels;
  std::vector<Box<P>> boxes;
  // Roughly the multiply-adds of a forward pass.
  double work = 0;
  const ThreadPool& pool;

  // Whether the boxes are crops of an image: many upright averages to a row, of few channels.
  bool crops_pixels() const {
    return sizeof(P) == 4 && problem.channels <= 4 && problem.bins[kX] >= 4 && !problem.maximum &&
           problem.kind == BoxKind::kRoiAlign;
  }

  // An image as the features tensor holds it.
  Layout TensorLayout(int level) const;
  Source Image(int level, int image) const;
  // Part of a tensor of the output's shape.
  Source InOutput(const void* tensor, int64_t start) const;
  BinGradients GradientsFrom(const void* grad, int64_t start) const {
    return {InOutput(grad, start), problem.channels, problem.BinStart(0, 1, 0)};
  }
  // Whether an output is too large to stay in cache, and its bins lie on whole cache lines.
  bool ShouldStream(const void* output) const;

  // The good boxes by level, image and place, so that neighbours find their pixels in cache.
  std::vector<int> SpatialOrder() const;
  void ZeroPaddingRows(void* tensor, int64_t bytes_per_box) const;
  // Calls visit(box, bin rows, worker) in parallel, covering `rows` of `count` boxes. A box is
  // split only if `may_split`, and only when boxes are too few to go round.
  void ForEachBox(const int* order, int64_t count, Span rows, bool may_split,
                  const std::function<void(int, Span, int)>& visit) const;
};

}  // namespace tf_roiops::boxes::cpu
