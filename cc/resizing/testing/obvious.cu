// A thread for each element of the resized tensor, which visits all its taps. Backward, it adds to
// each of them with an atomic. The counts are those of channels last.
#include "cc/cuda/atomic_scatter.h"
#include "cc/resizing/core/problem.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::resizing::cuda {
namespace {

using namespace tf_roiops::cuda;

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool) {
  const Problem<float> problem(op, inputs, results);
  const auto& rules = problem.rules;
  const float* from = problem.from.as<float>();
  float* to = problem.to.as<float>();
  if (problem.backward) Launch(device, problem.to.shape.elements(), Zero<float>{to});
  const Tensor& resized = problem.backward ? problem.from : problem.to;
  Launch(device, resized.shape.elements(), [&](int64_t index) {
    int64_t image = index;
    const int channel = TakeDigit(image, problem.channels);
    Window<float> windows[kAxes];
    float scale = problem.backward ? from[index] : 1, sum = 0;
    int64_t taps = 1;
    for (const int axis : {kWidth, kHeight, kDepth}) {
      windows[axis] = rules[axis].WindowOf(TakeDigit(image, rules[axis].outputs));
      if (rules[axis].antialias) scale /= rules[axis].Total(windows[axis]);
      taps *= windows[axis].pixels.size();
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t digits = tap, place = image;
      float weight = scale;
      for (const int axis : {kDepth, kHeight, kWidth}) {
        const Span pixels = windows[axis].pixels;
        const int pixel = pixels.begin + TakeDigit(digits, pixels.size());
        weight *= rules[axis].Weight(windows[axis], pixel);
        place = place * rules[axis].inputs + pixel;
      }
      place = place * problem.channels + channel;
      problem.backward ? AddAtomically(to + place, weight) : void(sum += weight * from[place]);
    }
    if (!problem.backward) to[index] = sum;
  });
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::resizing::cuda
