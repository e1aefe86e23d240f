#include "cc/convolution/core/problem.h"

#include "cc/core/checks.h"
#include "cc/core/error.h"

namespace tf_roiops::convolution {
namespace {

// Returns [kernel rows, kernel columns, inputs per group, outputs].
Shape CheckFilters(const Operands& inputs, int64_t channels) {
  const Shape shape = CheckShape(inputs[kFilters], {{kUnknown, kUnknown, kUnknown, kUnknown}},
                                 "height, width, inputs per group, outputs");
  if (!shape[0] || !shape[1] || Max(shape[0], shape[1]) > kMaxKernelSide || shape[3] > kMaxCount) {
    Refuse("filters must have a height and width from 1 to ", kMaxKernelSide, " and at most ",
           kMaxCount, " outputs, got ", shape);
  }
  if (!Known(channels) || !Known(shape[2]) || (!channels && !shape[2])) return shape;
  if (!channels || !shape[2] || channels % shape[2]) {
    Refuse("features has ", channels, " channels, which is not a multiple of the ", shape[2],
           " inputs per group of filters ", shape);
  }
  if (Known(shape[3]) && shape[3] % (channels / shape[2])) {
    Refuse("filters ", shape, " has ", shape[3], " outputs, which is not a multiple of the ",
           channels / shape[2], " groups that ", channels, " channels make");
  }
  return shape;
}

void CheckOffsetGroups(int64_t samples, int64_t taps, int64_t channels) {
  if (!Known(samples) || !Known(taps)) return;
  if (!samples || samples % taps || samples > kMaxCount) {
    Refuse("offsets must have 2 channels, and mask 1, for each of the kernel's ", taps,
           " taps in each offset group, got ", 2 * samples, " and ", samples);
  }
  if (Known(channels) && channels % (samples / taps)) {
    Refuse("features has ", channels, " channels, which is not a multiple of the ", samples / taps,
           " offset groups of offsets");
  }
}

}  // namespace

ConvOptions ParseOptions(ConvKind kind, const Attributes& attributes) {
  ConvOptions options{};
  static_cast<Window&>(options) = ParseWindow(attributes);
  options.kind = kind;
  if (kind == ConvKind::kColumns) {
    attributes.Ints("kernel_size", 1, kMaxKernelSide, 2, options.kernel);
  }
  options.border =
      attributes.Choice("border", {"zeros", "mxnet_v1"}) ? Border::kHoldLast : Border::kZeros;
  return options;
}

Shape OutputShape(const ConvOptions& options, const Operands& inputs) {
  const bool convolution = options.kind == ConvKind::kConvolution;
  const Shape features = CheckMap(inputs[kFeatures]);
  const Shape kernel = convolution ? CheckFilters(inputs, features[3])
                                   : Shape{{options.kernel[kY], options.kernel[kX]}};
  const int64_t taps = Product(kernel[kY], kernel[kX]);
  const int64_t column_size = Product(taps, features[3]);
  if (column_size > kMaxCount) {
    Refuse("the kernel's taps times the channels may be at most ", kMaxCount, ", got ",
           column_size);
  }

  Shape output = CheckShape(inputs[kOffsets],
                            {{features[0], Pad(options, kY, features[1], kernel[kY]).outputs,
                              Pad(options, kX, features[2], kernel[kX]).outputs, kUnknown}},
                            "batch, output height, output width, 2 * offset groups * taps");
  if (Known(output[3])) {
    if (output[3] % 2) Refuse("offsets must hold (y, x) pairs, got ", output[3], " channels");
    output.sizes[3] /= 2;
  }
  CheckOffsetGroups(output[3], taps, features[3]);
  if (inputs[kMask]) {
    output = CheckShape(inputs[kMask], output, "that of offsets with half the channels");
    CheckOffsetGroups(output[3], taps, features[3]);
  }
  output.sizes[3] = convolution ? kernel[3] : column_size;
  return output;
}

ConvProblem MakeProblem(const ConvOptions& options, const Operands& inputs) {
  ConvProblem problem{};
  static_cast<ConvOptions&>(problem) = options;
  const Tensor &features = inputs[kFeatures], &filters = inputs[kFilters];
  problem.dtype = features.dtype;
  problem.images = features.shape[0];
  problem.channels = features.shape[3];
  for (const int axis : {kY, kX}) {
    if (filters) problem.kernel[axis] = filters.shape[axis];
    problem.size[axis] = features.shape[1 + axis];
    const PaddedAxis padded = Pad(options, axis, problem.size[axis], problem.kernel[axis]);
    problem.pads[axis][0] = padded.before;
    problem.out_size[axis] = padded.outputs;
  }
  problem.out_channels = filters ? filters.shape[3] : problem.column_size();
  problem.groups = filters && problem.channels ? problem.channels / filters.shape[2] : 1;
  problem.offset_groups = inputs[kOffsets].shape[3] / 2 / problem.taps();
  problem.features = features.data;
  problem.offsets = inputs[kOffsets].data;
  problem.mask = inputs[kMask].data;
  problem.filters = filters.data;
  return problem;
}

}  // namespace tf_roiops::convolution
