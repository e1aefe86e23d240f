// What the box kernels share: which bin a thread has, and which pixels that bin reads with what
// weights.
#pragma once

#include <type_traits>

#include "cc/boxes/core/offsets.h"
#include "cc/boxes/core/rotated_bins.h"
#include "cc/boxes/cuda/call.h"
#include "cc/boxes/cuda/taps.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::boxes::cuda {

// How a bin reads its map. Each has kernels of its own, which keeps their registers few.
enum class Reading { kUpright, kWholePixels, kRotated };

// Calls run(reading), with a type that stands for the problem's.
template <class Run>
void WithReading(const BoxProblem& problem, Run run) {
  if (problem.kind == BoxKind::kRoiAlignRotated) {
    return run(std::integral_constant<Reading, Reading::kRotated>{});
  }
  if (problem.takes_whole_pixels()) {
    return run(std::integral_constant<Reading, Reading::kWholePixels>{});
  }
  run(std::integral_constant<Reading, Reading::kUpright>{});
}

struct Bin {
  int box, i, j;
};

// The elements of a map that a bin reads for one of its channels.
struct Plane {
  int64_t start, pixel_stride;
  int width;

  TF_ROIOPS_DEVICE int64_t At(int y, int x) const {
    return start + (int64_t{y} * width + x) * pixel_stride;
  }
};

template <class T>
struct BoxKernel {
  using P = PrecisionOf<T>;
  static constexpr int kRegisters = RegistersFor<P>(64);

  explicit BoxKernel(const BoxCall& call)
      : problem(call.problem),
        boxes(static_cast<const Box<P>*>(call.geometry.boxes)),
        combs(static_cast<const Comb<P>*>(call.geometry.combs)),
        grad(static_cast<const T*>(call.grad)),
        cell_stride(call.repacked ? problem.channels : 1),
        channel_stride(call.repacked ? 1 : problem.cell_count()) {}

  BoxProblem problem;
  const Box<P>* boxes;
  const Comb<P>* combs;
  const T* grad;
  int cell_stride, channel_stride;

  TF_ROIOPS_DEVICE Bin BinAt(int64_t number) const {
    const int j = TakeDigit(number, problem.bins[kX]), i = TakeDigit(number, problem.bins[kY]);
    return {static_cast<int>(number), i, j};
  }

  TF_ROIOPS_DEVICE const T* FeaturesOf(const Box<P>& box) const {
    return static_cast<const T*>(problem.maps[box.level].features);
  }

  TF_ROIOPS_DEVICE Plane PlaneOf(const Box<P>& box, Bin bin, int channel) const {
    const int cell = problem.CellOf(kY, bin.i) * problem.cells[kX] + problem.CellOf(kX, bin.j);
    return {
        problem.ImageStart(box.level, box.image) + channel * channel_stride + cell * cell_stride,
        problem.map_channels(), problem.maps[box.level].size[kX]};
  }

  TF_ROIOPS_DEVICE Comb<P> CombOf(int box, int axis, int bin) const {
    const int64_t first = int64_t{box} * (problem.bins[kY] + problem.bins[kX]);
    return combs[first + axis * problem.bins[kY] + bin];
  }

  // Moves an upright bin by its offset, if it has one, and says whether that is finite.
  TF_ROIOPS_DEVICE bool Move(const Box<P>& box, Bin bin, int class_index, Comb<P>& rows,
                             Comb<P>& columns) const {
    if (!problem.offsets) return true;
    P offset[2];
    const int64_t at = OffsetIndex(problem, bin.box, bin.i, bin.j, class_index);
    if (!ReadOffset(problem, at, offset)) return false;
    rows = BinAxis<P>(problem, box, kY).Moved(rows, offset[1]);
    columns = BinAxis<P>(problem, box, kX).Moved(columns, offset[0]);
    return true;
  }

  // Calls visit(y, x, weight) for the pixels of a good box's average. None has a weight of 0, which
  // would make a NaN of an infinite neighbour. Returns false if the bin's offset is not finite.
  template <Reading kReading, class Visit>
  TF_ROIOPS_DEVICE bool ForEachPixel(const Box<P>& box, Bin bin, int class_index,
                                     Visit visit) const {
    Comb<P> rows = CombOf(bin.box, kY, bin.i), columns = CombOf(bin.box, kX, bin.j);
    const int* size = problem.maps[box.level].size;
    if constexpr (kReading == Reading::kWholePixels) {
      const Span ys = WholePixels(rows), xs = WholePixels(columns);
      for (int y = ys.begin; y < ys.end; ++y) {
        for (int x = xs.begin; x < xs.end; ++x) visit(y, x, rows.weight * columns.weight);
      }
    } else if constexpr (kReading == Reading::kRotated) {
      const auto corners = [&](const Lerp<P>& y, const Lerp<P>& x) {
        TF_ROIOPS_UNROLLED
        for (int corner = 0; corner < 4; ++corner) {
          const P weight =
              y.weight[corner / 2] * x.weight[corner % 2] * (rows.weight * columns.weight);
          if (weight != 0) visit(y.pixel[corner / 2], x.pixel[corner % 2], weight);
        }
      };
      RotatedBins<P>(problem, box)
          .ForEachSample(rows, columns, {0, size[kY]}, {0, size[kX]}, corners);
    } else {
      if (!Move(box, bin, class_index, rows, columns)) return false;
      ForEachTap<false>(rows, size[kY], [&](Tap<P> y) {
        ForEachTap<false>(columns, size[kX], [&](Tap<P> x) {
          if (const P weight = y.weight * x.weight; weight != 0) visit(y.pixel, x.pixel, weight);
        });
      });
    }
    return true;
  }
};

// Shares the channels of a bin and class among `lanes` threads. Each takes every `lanes`-th pack of
// N, up to kPacks of them: finding a pixel costs more than using it.
template <int N, int kPacks>
struct BinLanes {
  int lanes, width, classes;

  explicit BinLanes(const BoxProblem& problem)
      : width(problem.class_channels()), classes(problem.classes) {
    // At least enough lanes to read a whole cache line.
    lanes = Max<int>(CeilDiv(width / N, kPacks), Min(width / N, N > 1 ? 8 : kWarp));
  }

  int64_t threads(const BoxProblem& problem) const {
    return int64_t{problem.padded_count} * problem.bin_count() * classes * lanes;
  }

  struct Share {
    int class_index, first, step, count;
  };
  // Takes the thread's lane and class out of `thread`, which is then the number of its bin.
  TF_ROIOPS_DEVICE Share Take(int64_t& thread) const {
    const int lane = TakeDigit(thread, lanes),
              class_index = classes > 1 ? TakeDigit(thread, classes) : 0;
    int count = 0;
    TF_ROIOPS_UNROLLED
    for (int pack = 0; pack < kPacks; ++pack) count += (lane + pack * lanes) * N < width;
    return {class_index, class_index * width + lane * N, lanes * N, count};
  }
};

}  // namespace tf_roiops::boxes::cuda
