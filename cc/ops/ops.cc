// The op definitions. SavedModels store these names, inputs and attributes: change them only by
// adding attributes that have defaults. An optional input is a list of no tensors or one.
#include "cc/ops/bridge.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tf_roiops {
namespace {

using tensorflow::shape_inference::InferenceContext;

absl::Status InferShapes(const std::string& name, InferenceContext* context) {
  const Node node(name, [&](const std::string& attr) { return context->GetAttr(attr); });
  Operands inputs;
  for (int i = 0; i < context->num_inputs(); ++i) {
    const auto handle = context->input(i);
    Shape shape{{}, context->RankKnown(handle)};
    for (int axis = 0; axis < context->Rank(handle); ++axis) {
      shape.sizes.push_back(context->Value(context->Dim(handle, axis)));
    }
    inputs.Add(node.inputs.at(i).name, {node.inputs[i].dtype, shape});
  }
  int output = 0;
  for (const Result& result : node.Plan(inputs)) {
    const Shape& shape = result.tensor.shape;
    std::vector<tensorflow::shape_inference::DimensionHandle> sizes;
    for (const int64_t size : shape.sizes) sizes.push_back(context->MakeDim(size));
    context->set_output(output++,
                        shape.has_rank ? context->MakeShape(sizes) : context->UnknownShape());
  }
  return absl::OkStatus();
}

auto ShapeFunction(const std::string& name) {
  return [name](InferenceContext* context) {
    return Guarded(name, [&] { return InferShapes(name, context); });
  };
}

// T is the type of the features, and P that of positions: float64 if T is, else float32.
#define TYPES Attr("T: {half, bfloat16, float, double}").Attr("P: {float, double}")

// Registers an op and its gradient op. That has the same inputs and attributes, then the gradient
// of the output, and gives the gradients of the inputs that `with_respect_to` names.
#define REGISTER_WITH_GRADIENT(name, definition)                                          \
  REGISTER_OP(name).definition.TYPES.Output("output: T").SetShapeFn(ShapeFunction(name)); \
  REGISTER_OP(name "Grad")                                                                \
      .definition.TYPES.Input("grad: T")                                                  \
      .Output("gradients: Tgradients")                                                    \
      .Attr("with_respect_to: list({'features', 'offsets', 'mask', 'filters'}) >= 1")     \
      .Attr("Tgradients: list({half, bfloat16, float, double}) >= 1")                     \
      .SetShapeFn(ShapeFunction(name "Grad"))

#define BOXES                                      \
  Input("boxes: P")                                \
      .Input("box_indices: Tindices")              \
      .Input("boxes_per_image: Tcounts")           \
      .Attr("Tindices: list({int32, int64}) >= 0") \
      .Attr("Tcounts: list({int32, int64}) >= 0")  \
      .Attr("output_size: list(int)")

#define MAP_AND_BOXES Input("features: T").BOXES.Attr("spatial_scale: float = 1.0")

#define SAMPLING Attr("sampling_ratio: list(int) = [0, 0]")

#define ALIGNED_SAMPLING SAMPLING.Attr("aligned: bool = true")

#define DEFORMABLE_WINDOW                                      \
  Input("features: T")                                         \
      .Input("offsets: P")                                     \
      .Input("mask: Tmask")                                    \
      .Attr("Tmask: list({float, double}) >= 0")               \
      .Attr("strides: list(int) = [1, 1]")                     \
      .Attr("dilations: list(int) = [1, 1]")                   \
      .Attr("padding: {'SAME', 'VALID', 'EXPLICIT'} = 'SAME'") \
      .Attr("explicit_padding: list(int) = [0, 0, 0, 0]")      \
      .Attr("border: {'zeros', 'mxnet_v1'} = 'zeros'")

REGISTER_WITH_GRADIENT("RoiopsRoiAlign",
                       MAP_AND_BOXES.ALIGNED_SAMPLING.Attr("mode: {'avg', 'max'} = 'avg'"));

REGISTER_WITH_GRADIENT("RoiopsMultilevelRoiAlign",
                       Input("features: N * T")
                           .BOXES.ALIGNED_SAMPLING.Input("levels: Tlevels")
                           .Attr("N: int >= 1")
                           .Attr("Tlevels: list({int32, int64}) >= 0")
                           .Attr("spatial_scales: list(float)")
                           .Attr("canonical_size: float = 224.0")
                           .Attr("canonical_level: int = 4"));

REGISTER_WITH_GRADIENT("RoiopsRoiAlignRotated",
                       MAP_AND_BOXES.ALIGNED_SAMPLING.Attr("clockwise: bool = false")
                           .Attr("angle_unit: {'radians', 'degrees'} = 'radians'"));

REGISTER_WITH_GRADIENT("RoiopsRoiPool", MAP_AND_BOXES);

REGISTER_WITH_GRADIENT("RoiopsPsRoiPool",
                       MAP_AND_BOXES.Attr("group_size: list(int)")
                           .Attr("convention: {'mxnet', 'torchvision'} = 'mxnet'"));

REGISTER_WITH_GRADIENT("RoiopsPsRoiAlign", MAP_AND_BOXES.SAMPLING);

REGISTER_WITH_GRADIENT("RoiopsDeformPsRoiPool", MAP_AND_BOXES.Input("offsets: Toffsets")
                                                    .Attr("Toffsets: list({float, double}) >= 0")
                                                    .Attr("group_size: list(int)")
                                                    .Attr("sampling_ratio: list(int) = [4, 4]")
                                                    .Attr("offset_scale: float = 0.1"));

REGISTER_WITH_GRADIENT("RoiopsDeformConv2D", DEFORMABLE_WINDOW.Input("filters: T"));

REGISTER_WITH_GRADIENT("RoiopsDeformIm2col", DEFORMABLE_WINDOW.Attr("kernel_size: list(int)"));

}  // namespace
}  // namespace tf_roiops
