// Reads the boxes once, for every pass of a call.
#include "cc/boxes/cuda/call.h"
#include "cc/cuda/launch.h"

namespace tf_roiops::boxes::cuda {
namespace {

// The element after the ends says whether the counts fit.
struct SumCountsKernel {
  BoxProblem problem;
  int* ends;

  TF_ROIOPS_DEVICE void operator()(int64_t) const {
    ends[problem.images] = SumCounts(problem, ends);
  }
};

template <class P>
struct ReadBoxesKernel {
  BoxProblem problem;
  const int* ends;
  Box<P>* boxes;

  TF_ROIOPS_DEVICE void operator()(int64_t index) const {
    Box<P> box{};
    box.state = BoxState::kBadCounts;
    if (!ends || ends[problem.images]) box = ReadBox<P>(problem, ends, static_cast<int>(index));
    boxes[index] = box;
  }
};

template <class P>
const void* ReadBoxesAs(const BoxProblem& problem, const Device& device) {
  int* ends = nullptr;
  if (problem.boxes_per_image.present) {
    ends = device.Scratch<int>(problem.images + 1);
    Launch(device, 1, SumCountsKernel{problem, ends});
  }
  Box<P>* boxes = device.Scratch<Box<P>>(problem.padded_count);
  Launch(device, problem.padded_count, ReadBoxesKernel<P>{problem, ends, boxes});
  return boxes;
}

}  // namespace

const void* ReadBoxes(const BoxProblem& problem, const Device& device) {
  return problem.dtype == DType::kFloat64 ? ReadBoxesAs<double>(problem, device)
                                          : ReadBoxesAs<float>(problem, device);
}

}  // namespace tf_roiops::boxes::cuda
