// A thread for each element of the output, which adds to every gradient with atomics.
#include "cc/cuda/atomic_scatter.h"
#include "cc/sampling/cuda/call.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::sampling::cuda {
namespace {

template <class Sampling>
void RunThread(const Sampling& sampler, int64_t thread, bool channels_first, const float* grad,
               float* output, float* map, float* positions, float* weights) {
  using S = typename Sampling::S;
  const Problem& problem = sampler.problem;
  const testing::Images outputs{problem.channels(), 1, int(problem.queries), channels_first};
  const testing::Images pixels{problem.channels(), 1, problem.pixels, channels_first};
  const auto place = outputs.Of(thread);
  const auto row = sampler.RowAt((place.image * problem.queries + place.x) * problem.groups +
                                 place.channel / problem.depth);
  float sum = 0;
  for (int point = 0; point < problem.points; ++point) {
    const auto sample = sampler.SampleOf(row, point);
    float slopes[S::kAxes + 1] = {};
    for (int corner = 0; corner < S::kCorners; ++corner) {
      if (sample.Pixel(corner) < 0) continue;
      const int64_t at = pixels.At({place.image, place.channel, 0, sample.Pixel(corner)});
      for (int by = 0; by <= S::kAxes; ++by) {
        slopes[by] += sample.stencil.Weight(corner, by) * sampler.map()[at];
      }
      if (map)
        AddAtomically(map + at, sample.stencil.Weight(corner) * sample.weight * grad[thread]);
    }
    sum += slopes[S::kAxes] * sample.weight;
    const int64_t number = row.number * problem.points + point;
    for (int by = 0; positions && !problem.rule.reads_one_pixel() && by < S::kAxes; ++by) {
      AddAtomically(positions + number * S::kAxes + by, slopes[by] * sample.weight * grad[thread]);
    }
    if (weights) AddAtomically(weights + number, slopes[S::kAxes] * grad[thread]);
  }
  if (output) output[thread] = sum;
}

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool channels_first) {
  const Problem problem = MakeProblem(op, inputs);
  std::vector<Frame<float>> frames;
  for (int i = 0; i < problem.points; ++i) frames.push_back(FrameOf<float>(problem, i));
  for (const Tensor& result : results.tensors) {
    if (op.is_gradient()) Launch(device, result.shape.elements(), Zero<float>{result.as<float>()});
  }
  float *output = results[kOutput].as<float>(), *map = MapIn(op, results).as<float>(),
        *positions = PositionsIn(op, results).as<float>(), *weights = results[kWeights].as<float>();
  const float* grad = inputs[kGrad].as<float>();
  const bool one_frame = problem.kind == Kind::kGrid || problem.kind == Kind::kFlow;
  WithSampler<float>(
      {problem, device, one_frame ? nullptr : frames.data(), grad, 0}, [&](auto sampler) {
        Launch(device, problem.images * problem.queries * problem.channels(), [&](int64_t thread) {
          RunThread(sampler, thread, channels_first, grad, output, map, positions, weights);
        });
      });
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::sampling::cuda
