// A thread for each output, which loops over its channels. Backward, a thread for each element of a
// map loops over its window.
#include "cc/correlation/core/problem.h"
#include "cc/cuda/launch.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::correlation::cuda {
namespace {

using namespace tf_roiops::cuda;
using testing::Images;

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool channels_first) {
  const Problem problem(op, inputs);
  const Search &y = problem.y, &x = problem.x;
  const Images maps{problem.channels(), y.size, x.size, channels_first};
  const Images volume{problem.outputs(), y.size, x.size, channels_first};
  const float *firsts = inputs[kFeatures1].as<float>(), *seconds = inputs[kFeatures2].as<float>();
  const float* grad = inputs[kGrad].as<float>();

  const auto output = [&](int64_t index) {
    const Images::Place own = volume.Of(index);
    const int row = y.Partner(own.y, own.channel / x.steps % y.steps);
    const int column = x.Partner(own.x, own.channel % x.steps);
    float sum = 0;
    for (int c = 0; c < problem.depth && y.OnMap(row) && x.OnMap(column); ++c) {
      const int channel = own.channel / problem.window() * problem.depth + c;
      sum += firsts[maps.At({own.image, channel, own.y, own.x})] *
             seconds[maps.At({own.image, channel, row, column})];
    }
    return sum;
  };
  const auto gradient = [&](int64_t index, bool of_first) {
    const Images::Place own = maps.Of(index);
    const int sign = of_first ? 1 : -1;
    float sum = 0;
    for (int step = 0; step < problem.window(); ++step) {
      const Images::Place other{own.image, own.channel, own.y + sign * y.Partner(0, step / x.steps),
                                own.x + sign * x.Partner(0, step % x.steps)};
      if (!y.OnMap(other.y) || !x.OnMap(other.x)) continue;
      Images::Place weight = of_first ? own : other;
      weight.channel = own.channel / problem.depth * problem.window() + step;
      sum += grad[volume.At(weight)] * (of_first ? seconds : firsts)[maps.At(other)];
    }
    return sum;
  };

  for (const Tensor& result : results.tensors) {
    const bool backward = op.is_gradient(), of_first = result.name == kFeatures1.name;
    Launch(device, result.shape.elements(), [&](int64_t index) {
      result.as<float>()[index] =
          (backward ? gradient(index, of_first) : output(index)) * problem.scale;
    });
  }
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::correlation::cuda
