// Works out the boxes' geometry once, for every pass of a call.
#include "cc/boxes/core/rotated_bins.h"
#include "cc/boxes/cuda/call.h"
#include "cc/cuda/launch.h"

namespace tf_roiops::boxes::cuda {
namespace {

// Writes where each image's boxes end, and then one more element that says whether the counts are
// valid.
struct SumCountsKernel {
  BoxProblem problem;
  int* ends;

  TF_ROIOPS_DEVICE void operator()(int64_t) const {
    ends[problem.images] = SumCounts(problem, ends);
  }
};

// A thread owns one comb of one box. The first of them writes the box too, which saves a launch.
template <class P>
struct ReadBoxesKernel {
  BoxProblem problem;
  const int* ends;
  Box<P>* boxes;
  Comb<P>* combs;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t index = thread;
    const int place = TakeDigit(index, problem.bins[kY] + problem.bins[kX]);
    Box<P> box{};
    box.state = BoxState::kBadCounts;
    if (!ends || ends[problem.images]) box = ReadBox<P>(problem, ends, static_cast<int>(index));
    if (place == 0) boxes[index] = box;
    if (!box.good()) return;
    combs[thread] = place < problem.bins[kY] ? CombOf(box, kY, place)
                                             : CombOf(box, kX, place - problem.bins[kY]);
  }

  TF_ROIOPS_DEVICE Comb<P> CombOf(const Box<P>& box, int axis, int bin) const {
    if (problem.kind != BoxKind::kRoiAlignRotated) return BinAxis<P>(problem, box, axis).Bin(bin);
    return RotatedBins<P>(problem, box).Bin(axis, bin);
  }
};

template <class P>
Geometry ReadBoxesAs(const BoxProblem& problem, const Device& device) {
  int* ends = nullptr;
  if (problem.boxes_per_image.present) {
    ends = device.Scratch<int>(problem.images + 1);
    Launch(device, 1, SumCountsKernel{problem, ends});
  }
  Box<P>* boxes = device.Scratch<Box<P>>(problem.padded_count);
  const int64_t count = int64_t{problem.padded_count} * (problem.bins[kY] + problem.bins[kX]);
  Comb<P>* combs = device.Scratch<Comb<P>>(count);
  Launch(device, count, ReadBoxesKernel<P>{problem, ends, boxes, combs});
  return {boxes, combs};
}

}  // namespace

Geometry ReadBoxes(const BoxProblem& problem, const Device& device) {
  return problem.dtype == DType::kFloat64 ? ReadBoxesAs<double>(problem, device)
                                          : ReadBoxesAs<float>(problem, device);
}

}  // namespace tf_roiops::boxes::cuda
