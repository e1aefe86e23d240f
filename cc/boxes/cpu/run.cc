#include "cc/cpu/run.h"

#include "cc/boxes/cpu/few_pixels.h"
#include "cc/boxes/cpu/passes.h"

namespace tf_roiops::boxes::cpu {
namespace {

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  const BoxProblem problem = MakeProblem(op.options<BoxOptions>(), inputs);
  const BoxCall<P> call(problem, pool);
  if (const Tensor& output = results[kOutput]) {
    if (!output.bytes()) return;
    call.ZeroPaddingRows(output.data, output.bytes() / problem.padded_count);
    if (inputs[kTangent]) return BoxMaximum<P>::Tangent(call, inputs[kTangent].data, output.data);
    BoxOutput<P> written(call, output, op.channels_first());
    return (problem.maximum ? BoxMaximum<P>::Forward : BoxAverage<P>::Forward)(call, written);
  }
  const void* grad = inputs[kGrad].data;
  (problem.maximum ? BoxMaximum<P>::FeatureGradient : BoxAverage<P>::FeatureGradient)(
      call, grad, results.All(kFeatures));
  if (results[kBoxes]) BoxGradient(call, grad, results[kBoxes]);
  if (results[kOffsets]) BoxAverage<P>::OffsetGradient(call, grad, results[kOffsets]);
}

// The maps are the first inputs, in the order of their levels.
std::optional<std::vector<PixelRun>> FewPixels(const Op& op, const Operands& inputs, int input) {
  const BoxProblem problem = MakeProblem(op.options<BoxOptions>(), inputs);
  if (input >= problem.levels) return std::nullopt;
  const ThreadPool alone(1, nullptr);
  if (problem.dtype == DType::kFloat64)
    return PixelsUnderFewBoxes(BoxCall<double>(problem, alone), input);
  return PixelsUnderFewBoxes(BoxCall<float>(problem, alone), input);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, {ByPrecision<RunAs<float>, RunAs<double>>, [](const Op&) { return true; },
                          FewPixels});
}

}  // namespace
}  // namespace tf_roiops::boxes::cpu
