#include "cc/cpu/run.h"

#include "cc/cpu/box_kernels.h"
#include "cc/cpu/conv_kernels.h"

namespace tf_roiops::cpu {
namespace {

template <class P>
void RunBoxes(const BoxProblem& problem, const void* grad, const Operands& results,
              const Host& host) {
  const BoxCall<P> call(problem, host);
  if (results.output && results.output.bytes()) {
    call.ZeroPaddingRows(results.output.data, results.output.bytes() / problem.box_count);
    (problem.maximum ? BoxMaximum<P>::Forward : BoxAverage<P>::Forward)(call, results.output.data);
  }
  (problem.maximum ? BoxMaximum<P>::FeatureGradient : BoxAverage<P>::FeatureGradient)(
      call, grad, results.features);
  if (results.offsets) BoxAverage<P>::OffsetGradient(call, grad, results.offsets);
}

template <class P>
void RunConvolution(const ConvProblem& problem, const void* grad, const Operands& results,
                    const Host& host) {
  if (problem.empty()) {
    results.ForEach(
        [&](const Tensor& result) { FillWithZeros(result.data, result.bytes(), host); });
    return;
  }
  const ConvCall<P> call(problem, host);
  if (results.output) {
    (problem.kind == ConvKind::kColumns ? WriteColumns<P> : Convolve<P>)(call, results.output.data);
  }
  if (results.filters) WriteFilterGradient(call, grad, results.filters.data);
  if (!results.features.empty() || results.offsets || results.mask) {
    WriteInputGradients(call, grad, results);
  }
}

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const Host& host) {
  if (const BoxOptions* options = op.box_options()) {
    return RunBoxes<P>(MakeProblem(*options, inputs), inputs.output.data, results, host);
  }
  RunConvolution<P>(MakeProblem(*op.conv_options(), inputs), inputs.output.data, results, host);
}

}  // namespace

void Run(const Op& op, const Operands& inputs, const Operands& results, const Host& host) {
  results.ForEach([&](const Tensor& result) { PrepareToWrite(result.data, result.bytes(), host); });
  const bool wide = inputs.features[0].dtype == DType::kFloat64;
  (wide ? RunAs<double> : RunAs<float>)(op, inputs, results, host);
}

}  // namespace tf_roiops::cpu
