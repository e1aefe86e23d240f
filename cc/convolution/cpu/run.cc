#include "cc/cpu/run.h"

#include "cc/convolution/cpu/passes.h"

namespace tf_roiops::convolution::cpu {
namespace {

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  const ConvProblem problem = MakeProblem(op.options<ConvOptions>(), inputs);
  if (problem.empty()) {
    for (const Tensor& result : results.tensors) FillWithZeros(result.data, result.bytes(), pool);
    return;
  }
  const ConvCall<P> call(problem, pool);
  if (const Tensor& output = results[kOutput]) {
    if (problem.kind == ConvKind::kConvolution) {
      return (call.depthwise() ? ConvolveDepthwise<P> : Convolve<P>)(call, output.data);
    }
    return (op.channels_first() ? WriteColumnsFirst<P> : WriteColumns<P>)(call, output.data);
  }
  const void* grad = inputs[kGrad].data;
  if (const Tensor& filters = results[kFilters]) {
    (call.depthwise() ? WriteDepthwiseFilterGradient<P> : WriteFilterGradient<P>)(call, grad,
                                                                                  filters.data);
  }
  if (results[kFeatures] || results[kOffsets] || results[kMask]) {
    WriteInputGradients(call, grad, results);
  }
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, {ByPrecision<RunAs<float>, RunAs<double>>, [](const Op& op) {
                            return op.options<ConvOptions>().kind == ConvKind::kColumns;
                          }});
}

}  // namespace
}  // namespace tf_roiops::convolution::cpu
