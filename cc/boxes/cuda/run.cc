#include "cc/cuda/run.h"

#include "cc/boxes/cuda/call.h"

namespace tf_roiops::boxes::cuda {
namespace {

// A bad box gives a row of NaN, in the output and in the gradients of offsets and boxes, and adds
// nothing to the features' gradient.
void RunPasses(const Op& op, const Operands& inputs, const Operands& results,
               const Device& device) {
  const BoxProblem problem = MakeProblem(op.options<BoxOptions>(), inputs);
  const BoxCall call{problem, device, ReadBoxes(problem, device), inputs[kGrad].data,
                     AddressBits(op, inputs, results)};
  if (inputs[kTangent]) return MaximumTangent(call, inputs[kTangent].data, results[kOutput].data);
  if (results[kOutput]) (problem.maximum ? Maximum : Average)(call, results[kOutput].data);
  if (results[kBoxes]) BoxGradient(call, results[kBoxes].data);
  if (results[kOffsets]) OffsetGradient(call, results[kOffsets].data);
  if (!results[kFeatures]) return;
  if (!problem.maximum) {
    (device.deterministic ? GatherAverage : ScatterAverage)(call, results.All(kFeatures));
  } else if (results[kFeatures].bytes()) {
    (device.deterministic ? GatherMaximum : ScatterMaximum)(call, results[kFeatures]);
  }
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() { Families::Add(kFamily, RunPasses); }

}  // namespace
}  // namespace tf_roiops::boxes::cuda
