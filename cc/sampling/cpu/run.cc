// Chooses how the CPU runs a sampling op. ../core/problem.h says what the ops compute.
//
// There are two paths, and the head of each walks through its forward and backward passes:
//
// - wide.h serves every call that is not thin. A vector holds channels of one pixel.
// - thin.h serves grid_sample and dense_image_warp on maps of up to four channels, which would
//   leave most of such a vector empty. There a vector holds one channel of several samples.
//   A map that is narrower than one sample's window is not thin.
//
// A backward pass computes only the gradients that `results` holds.
#include "cc/cpu/run.h"

#include "cc/core/error.h"
#include "cc/sampling/core/frame.h"
#include "cc/sampling/cpu/thin.h"
#include "cc/sampling/cpu/wide.h"

namespace tf_roiops::sampling::cpu {
namespace {

[[noreturn]] void RefuseLevels(const Problem& problem) {
  std::ostringstream shapes;
  for (int i = 0; i < problem.levels; ++i) {
    shapes << (i ? ", " : "") << problem.level_shapes[2 * i] << " x "
           << problem.level_shapes[2 * i + 1];
  }
  const int64_t total = PixelsBefore(problem, problem.levels);
  if (total < 0)
    Refuse("level_shapes must have sides from 0 to ", kMaxSide, ", got ", shapes.str());
  Refuse("level_shapes (", shapes.str(), ") add up to ", total, " pixels, but values has ",
         problem.pixels);
}

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  const Problem problem = MakeProblem(op, inputs);
  if (problem.kind == Kind::kAttention && !LevelsFit(problem)) RefuseLevels(problem);
  if (problem.empty()) {
    for (const Tensor& result : results.tensors) FillWithZeros(result.data, result.bytes(), pool);
    return;
  }
  const void* grad = inputs[kGrad].data;
  const Tensor &output = results[kOutput], &positions = PositionsIn(op, results);
  P* position_grad = positions.as<P>();
  // Reading one pixel is a step function of the position, so that gradient is 0 and needs no pass.
  if (positions && problem.rule.reads_one_pixel()) {
    FillWithZeros(std::exchange(position_grad, nullptr), positions.bytes(), pool);
  }
  if (IsThin(problem)) {
    if (output) return SampleThin<P>(problem, output, op.channels_first(), pool);
    return DifferentiateThin(problem, grad, MapIn(op, results), position_grad, pool);
  }
  const Call<P> call(problem, grad, output.data, pool);
  if (output) return SampleWide(call, output, op.channels_first());
  DifferentiateWide(call, MapIn(op, results), position_grad, results[kWeights].as<P>());
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily,
                {ByPrecision<RunAs<float>, RunAs<double>>, [](const Op&) { return true; }});
}

}  // namespace
}  // namespace tf_roiops::sampling::cpu
