// The sampling ops on a GPU. A row is one group of one query, numbered through the whole batch.
#pragma once

#include "cc/core/one_lane.h"
#include "cc/cuda/pack.h"
#include "cc/sampling/core/frame.h"

namespace tf_roiops::sampling::cuda {

using namespace tf_roiops::cuda;

struct Call {
  const Problem& problem;
  const Device& device;
  // A Frame for each point, in device memory, or null if the problem has just one.
  const void* frames;
  // The gradient of the output, in a backward pass.
  const void* grad;
  uintptr_t address_bits;
};

// Finds a row's samples.
template <class T, int kAxes, int kTaps>
struct Sampler {
  using P = PrecisionOf<T>;
  using S = Stencil<OneLane<P>, kAxes, kTaps>;

  explicit Sampler(const Call& call)
      : problem(call.problem),
        frames(static_cast<const Frame<P>*>(call.frames)),
        only(frames ? Frame<P>{} : FrameOf<P>(problem, 0)) {}

  Problem problem;
  const Frame<P>* frames;
  Frame<P> only;

  struct Row {
    int64_t number;
    // The cell of the row's group in its image's first pixel. A cell is one group of one pixel.
    int64_t first_cell;
    P moved[2];
  };
  struct Sample {
    S stencil;
    int first_pixel;
    P weight;

    TF_ROIOPS_DEVICE int Pixel(int corner) const { return stencil.Pixel(corner, first_pixel); }
  };

  TF_ROIOPS_DEVICE Row RowAt(int64_t number) const {
    Row row{number, 0, {0, 0}};
    const int group = problem.groups > 1 ? TakeDigit(number, problem.groups) : 0;
    const int64_t image = (number | problem.queries) >> 32
                              ? number / problem.queries
                              : uint32_t(number) / uint32_t(problem.queries);
    row.first_cell = image * problem.pixels * problem.groups + group;
    if (kAxes == 3 || !problem.queries_per_row) return row;
    int64_t line = number - image * problem.queries;
    const int column = TakeDigit(line, problem.queries_per_row);
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < 2; ++i) {
      row.moved[i] = P(line * problem.row_step[i]) + P(column) * P(problem.column_step[i]);
    }
    return row;
  }

  TF_ROIOPS_DEVICE Sample SampleOf(const Row& row, int point) const {
    const int64_t at = row.number * problem.points + point;
    Sample sample;
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < kAxes; ++i) {
      AxisFrame<P, int> frame = only.axis[i];
      if (S::kCorners == 4 && frames) frame = frames[point].axis[i];
      if (kAxes == 2) frame.origin += row.moved[i % 2];
      sample.stencil.axis[i].Locate(problem.rule, frame,
                                    static_cast<const P*>(problem.positions)[at * kAxes + i]);
    }
    sample.first_pixel = frames ? frames[point].first_pixel : 0;
    sample.weight = problem.weights ? static_cast<const P*>(problem.weights)[at] : 1;
    return sample;
  }

  TF_ROIOPS_DEVICE int64_t Cell(const Row& row, int pixel) const {
    return row.first_cell + int64_t{pixel} * problem.groups;
  }
  TF_ROIOPS_DEVICE const T* map() const { return static_cast<const T*>(problem.map); }
};

template <class T, class Run>
void WithSampler(const Call& call, Run run) {
  if (call.problem.rule.interpolation == Interpolation::kCubic) return run(Sampler<T, 2, 4>(call));
  call.problem.axes == 2 ? run(Sampler<T, 2, 2>(call)) : run(Sampler<T, 3, 2>(call));
}

void Forward(const Call& call, void* output);
// Any of the results may be left out. The map's gradient is made with atomics.
void Backward(const Call& call, const Tensor& map, const Tensor& positions, const Tensor& weights);
// The map's gradient, with the same bits in every run.
void SortedMapGradient(const Call& call, const Tensor& gradient);

}  // namespace tf_roiops::sampling::cuda
