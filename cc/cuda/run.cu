#include "cc/cuda/box_call.h"
#include "cc/cuda/conv_call.h"
#include "cc/cuda/launch.h"
#include "cc/cuda/run.h"

namespace tf_roiops::cuda {
namespace {

// A slice of a tensor may start anywhere, and then cannot be read in packs.
uintptr_t AddressBits(const Operands& inputs, const Operands& results) {
  uintptr_t bits = 0;
  const auto note = [&](const Tensor& tensor) { bits |= reinterpret_cast<uintptr_t>(tensor.data); };
  inputs.ForEach(note);
  results.ForEach(note);
  return bits;
}

void RunBoxes(const BoxProblem& problem, const Operands& inputs, const Operands& results,
              const Device& device) {
  const BoxCall call{problem, device, ReadBoxes(problem, device), inputs.output.data,
                     AddressBits(inputs, results)};
  if (results.output) (problem.maximum ? Maximum : Average)(call, results.output.data);
  if (results.offsets) OffsetGradient(call, results.offsets.data);
  if (results.features.empty()) return;
  if (!problem.maximum) return AverageGradient(call, results.features);
  if (results.features[0].bytes()) MaximumGradient(call, results.features[0].data);
}

void RunConvolution(const ConvProblem& problem, const Operands& inputs, const Operands& results,
                    const Device& device) {
  if (problem.empty()) {
    results.ForEach([&](const Tensor& result) {
      Launch(device, result.bytes() / 2, Zero<uint16_t>{result.as<uint16_t>()});
    });
    return;
  }
  const ConvCall call{problem, device, inputs.output.data, AddressBits(inputs, results)};
  if (results.output && problem.kind == ConvKind::kColumns) {
    WriteColumns(call, 0, problem.sites(), results.output.data);
  } else if (results.output) {
    Convolve(call, results.output.data);
  }
  if (results.filters) WriteFilterGradient(call, results.filters.data);
  if (!results.features.empty() || results.offsets || results.mask) {
    WriteInputGradients(call, results);
  }
}

}  // namespace

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device) {
  if (const BoxOptions* options = op.box_options()) {
    return RunBoxes(MakeProblem(*options, inputs), inputs, results, device);
  }
  RunConvolution(MakeProblem(*op.conv_options(), inputs), inputs, results, device);
}

}  // namespace tf_roiops::cuda
