#include "cc/convolution/core/ops.h"

#include "cc/convolution/core/problem.h"
#include "cc/core/op.h"

namespace tf_roiops::convolution {
namespace {

void Declare(const char* name, const char* label, ConvKind kind, std::vector<Operand> inputs,
             std::vector<std::string> attributes) {
  inputs.insert(inputs.begin(), {kFeatures, kOffsets, kMask});
  attributes.insert(attributes.begin(), "border: {'zeros', 'mxnet_v1'} = 'zeros'");
  const auto parse = [kind](const Attributes& given) { return ParseOptions(kind, given); };
  const auto shapes = [](const Op& op, const Operands& given) {
    return std::vector{OutputShape(op.options<ConvOptions>(), given)};
  };
  OpSpec spec{kFamily, name, label, inputs, {kOutput}, WindowAttributes(attributes), parse, shapes};
  spec.released_gradient_names = {"features", "offsets", "mask", "filters"};
  if (kind == ConvKind::kColumns) {
    spec.channel_parts = [](const Op& op) {
      return op.options<ConvOptions>().kernel[kY] * op.options<ConvOptions>().kernel[kX];
    };
  }
  Register(std::move(spec));
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  Declare("RoiopsDeformConv2D", "deform_conv2d", ConvKind::kConvolution, {kFilters}, {});
  Declare("RoiopsDeformIm2col", "deform_im2col", ConvKind::kColumns, {},
          {"kernel_size: list(int)"});
}

}  // namespace
}  // namespace tf_roiops::convolution
