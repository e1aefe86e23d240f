// What the threads of the box kernels share: where they stand, and how they read a sample.
#pragma once

#include "cc/boxes/core/bins.h"
#include "cc/boxes/core/offsets.h"
#include "cc/boxes/cuda/call.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::boxes::cuda {

template <class A>
struct BoxKernel {
  using T = typename A::T;
  using P = typename A::P;
  using V = typename A::V;

  explicit BoxKernel(const BoxCall& call)
      : problem(call.problem),
        boxes(static_cast<const Box<P>*>(call.boxes)),
        grad(static_cast<const T*>(call.grad)) {}

  BoxProblem problem;
  const Box<P>* boxes;
  const T* grad;

  struct Bin {
    int box, i, j;
  };
  TF_ROIOPS_DEVICE Bin BinAt(int64_t number) const {
    const int j = TakeDigit(number, problem.bins[kX]), i = TakeDigit(number, problem.bins[kY]);
    return {static_cast<int>(number), i, j};
  }

  struct Pixel {
    int image, y, x;
  };
  TF_ROIOPS_DEVICE Pixel PixelAt(int64_t number, int level) const {
    const int x = TakeDigit(number, problem.maps[level].size[kX]);
    const int y = TakeDigit(number, problem.maps[level].size[kY]);
    return {static_cast<int>(number), y, x};
  }

  // The pixels of a box's image, at the input channel that a bin reads for `channel`.
  struct Plane {
    const T* features;
    int64_t start, pixel_stride;
    int width;

    TF_ROIOPS_DEVICE const T* At(int y, int x) const {
      return features + start + (int64_t{y} * width + x) * pixel_stride;
    }

    // Adds a sample whose rows and columns weigh `rows` and `columns`, times `factor`.
    TF_ROIOPS_DEVICE void AddTo(V& sum, const Lerp<P>& y, const P* rows, const Lerp<P>& x,
                                const P* columns, P factor) const {
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < 4; ++corner) {
        const P weight = rows[corner / 2] * columns[corner % 2] * factor;
        // Skipping also keeps an infinite neighbour of no weight from making a NaN.
        if (weight != 0) sum.Add(weight, At(y.pixel[corner / 2], x.pixel[corner % 2]));
      }
    }
  };
  TF_ROIOPS_DEVICE Plane PlaneOf(const Box<P>& box, Bin bin, int channel) const {
    const int cell = problem.CellOf(kY, bin.i) * problem.cells[kX] + problem.CellOf(kX, bin.j);
    return {static_cast<const T*>(problem.maps[box.level].features),
            problem.ImageStart(box.level, box.image) + channel * problem.cell_count() + cell,
            problem.map_channels(), problem.maps[box.level].size[kX]};
  }

  // Sets a bin's (x, y) offset, and says whether it is finite.
  TF_ROIOPS_DEVICE bool ReadOffset(Bin bin, int class_index, P* offset) const {
    offset[0] = offset[1] = 0;
    return !problem.offsets ||
           boxes::ReadOffset(problem, OffsetIndex(problem, bin.box, bin.i, bin.j, class_index),
                             offset);
  }
};

template <class P>
TF_ROIOPS_DEVICE P WeightOn(const Lerp<P>& lerp, int pixel) {
  return (lerp.pixel[0] == pixel ? lerp.weight[0] : 0) +
         (lerp.pixel[1] == pixel ? lerp.weight[1] : 0);
}

}  // namespace tf_roiops::boxes::cuda
