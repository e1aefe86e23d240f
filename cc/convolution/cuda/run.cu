#include "cc/convolution/cuda/call.h"
#include "cc/cuda/launch.h"
#include "cc/cuda/run.h"

namespace tf_roiops::convolution::cuda {
namespace {

void RunPasses(const Op& op, const Operands& inputs, const Operands& results,
               const Device& device) {
  const ConvProblem problem = MakeProblem(op.options<ConvOptions>(), inputs);
  if (problem.empty()) {
    for (const Tensor& result : results.tensors) {
      Launch(device, result.bytes() / 2, Zero<uint16_t>{result.as<uint16_t>()});
    }
    return;
  }
  const ConvCall call{problem, device, inputs[kGrad].data, AddressBits(op, inputs, results)};
  if (const Tensor& output = results[kOutput]) {
    if (problem.kind == ConvKind::kConvolution) return Convolve(call, output.data);
    return WriteColumns(call, 0, problem.locations(), output.data);
  }
  if (results[kFilters]) WriteFilterGradient(call, results[kFilters].data);
  if (results[kFeatures] || results[kOffsets] || results[kMask]) WriteInputGradients(call, results);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() { Families::Add(kFamily, RunPasses); }

}  // namespace
}  // namespace tf_roiops::convolution::cuda
