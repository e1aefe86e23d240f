// What all CPU passes of the box ops start from: the boxes, read and checked, and the inner loops.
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

// Where the pixels, cells and channels of a rectangle of one image lie in memory, in elements. It
// may describe the map itself, a repacked copy of it (reader.h), or a tile's sums (tiles.h).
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
  // Reads all boxes. If one is bad, it throws an error that says which and why.
  BoxCall(const BoxProblem& call, const ThreadPool& lent);

  const BoxProblem& problem;
  const Microkernels<P> kernels;
  std::vector<Box<P>> boxes;
  // Roughly the multiply-adds of a forward pass.
  double work = 0;
  const ThreadPool& pool;

  // Whether this is an upright roi_align that averages up to four channels, with at least four bins
  // to a row. Such crops of images have their own loops, in simd/thin_crops.h.
  bool crops_thin_image() const {
    return sizeof(P) == 4 && problem.channels <= 4 && problem.bins[kX] >= 4 && !problem.maximum &&
           problem.kind == BoxKind::kRoiAlign;
  }

  // TensorLayout and Image describe an image as it lies in the features' tensor.
  Layout TensorLayout(int level) const;
  Source Image(int level, int image) const;
  // Points to element `start` of a tensor that has the output's shape.
  Source InOutput(const void* tensor, int64_t start) const;
  BinGradients GradientsFrom(const void* grad, int64_t start) const {
    return {InOutput(grad, start), problem.channels, problem.BinStart(0, 1, 0)};
  }
  // Whether an output is too large to stay in cache, and its bins lie on whole cache lines.
  bool ShouldStream(const void* output) const;

  // Returns the boxes that are not padding, sorted by level, image and place. Boxes that follow
  // each other then find their pixels in cache.
  std::vector<int> SpatialOrder() const;
  void ZeroPaddingRows(void* tensor, int64_t bytes_per_box) const;
  // Calls visit(box, rows of bins, worker) in parallel, until it has covered `rows` of `count`
  // boxes. With `may_split`, a box's rows are shared among tasks if there are too few boxes for the
  // threads.
  void ForEachBox(const int* order, int64_t count, Span rows, bool may_split,
                  const std::function<void(int, Span, int)>& visit) const;
};

}  // namespace tf_roiops::boxes::cpu
