// The features' gradient for the box ops that average, with atomics.
#include "cc/boxes/cuda/repack.h"
#include "cc/boxes/cuda/thread.h"
#include "cc/cuda/atomic_scatter.h"

namespace tf_roiops::boxes::cuda {
namespace {

static_assert(kMaxLevels <= AtomicSums::kMostResults);

constexpr int kChannelsPerThread = 8;

// A thread owns a few channels of one bin. They lie a row of lanes apart, so that the atomics of
// neighbouring threads are adjacent.
template <class T, Reading kReading>
struct ScatterKernel : BoxKernel<T> {
  using P = PrecisionOf<T>;
  BinLanes<1, kChannelsPerThread> lanes;
  P* sums[kMaxLevels];

  TF_ROIOPS_DEVICE void operator()(int64_t number) const {
    const auto share = lanes.Take(number);
    const Bin bin = this->BinAt(number);
    const Box<P> box = this->boxes[bin.box];
    if (!box.good()) return;
    const T* from = this->grad + number * this->problem.channels + share.first;
    P upstream[kChannelsPerThread];
    TF_ROIOPS_UNROLLED
    for (int k = 0; k < kChannelsPerThread; ++k) {
      upstream[k] = k < share.count ? Widen(from[k * share.step]) : 0;
    }
    P* map = sums[box.level];
    const Plane plane = this->PlaneOf(box, bin, share.first);
    const int step = share.step * this->channel_stride;
    this->template ForEachPixel<kReading>(box, bin, share.class_index, [&](int y, int x, P weight) {
      P* pixel = map + plane.At(y, x);
      TF_ROIOPS_UNROLLED
      for (int k = 0; k < kChannelsPerThread; ++k) {
        if (k < share.count) AddAtomically(pixel + k * step, weight * upstream[k]);
      }
    });
  }
};

void Scatter(const BoxCall& call, const AtomicSums& sums) {
  const BoxProblem& problem = call.problem;
  WithElement(problem.dtype, [&](auto element) {
    using T = decltype(element);
    WithReading(problem, [&](auto reading) {
      const BinLanes<1, kChannelsPerThread> lanes(problem);
      ScatterKernel<T, decltype(reading)::value> kernel{BoxKernel<T>(call), lanes, {}};
      for (int level = 0; level < problem.levels; ++level) {
        kernel.sums[level] = static_cast<PrecisionOf<T>*>(sums[level]);
      }
      Launch(call.device, lanes.threads(problem), kernel);
    });
  });
}

}  // namespace

void ScatterAverage(const BoxCall& call, const std::vector<Tensor>& gradients) {
  if (!IsWorthRepacking(call)) {
    const AtomicSums sums(call.device, gradients);
    Scatter(call, sums);
    return sums.Finish();
  }
  Tensor scratch = gradients.front();
  scratch.dtype = PrecisionFor(scratch.dtype);
  scratch.data = call.device.Scratch<char>(scratch.bytes());
  BoxCall repacked = call;
  repacked.repacked = true;
  Scatter(repacked, AtomicSums(call.device, {scratch}));
  Unpack(call, scratch.data, gradients.front().data);
}

}  // namespace tf_roiops::boxes::cuda
