// Lowers every op to the custom call of cc/xla/target.h.
#include <optional>

#include "absl/strings/str_cat.h"
#include "cc/tensorflow/node.h"
#include "cc/tensorflow/registration.h"
#include "cc/xla/target.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/core/platform/tensor_float_32_utils.h"
#include "xla/hlo/builder/lib/constants.h"
#include "xla/hlo/builder/xla_builder.h"
#include "xla/shape_util.h"

namespace tf_roiops {
namespace {

namespace tf = tensorflow;

// XLA pads a size that depends on data, such as the count after tf.boolean_mask, to its bound, and
// a custom call sees only the bound. The operands that declare one dynamic axis share its size.
class DynamicSizes {
 public:
  DynamicSizes(const Op& op, const Operands& inputs) : op_(op), inputs_(inputs) {}

  // Returns an input with its padding made harmless.
  xla::XlaOp Strip(int index, xla::XlaOp operand, const xla::Shape& shape) {
    const Tensor& input = inputs_.tensors[index];
    const bool every_axis = AxisOf(input) == Operand::kEveryAxis;
    for (int axis = 0; axis < input.shape.rank(); ++axis) {
      if (!shape.is_dynamic_dimension(axis)) continue;
      if (!every_axis && axis != AxisOf(input)) {
        Refuse("under XLA, axis ", axis, " of ", input.name,
               " cannot have a size that depends on data");
      }
      found_.push_back({index, axis, xla::GetDimensionSize(operand, axis)});
      operand = xla::RemoveDynamicDimension(operand, axis);
      if (op_.spec().takes_real_count) continue;
      // XLA's padding may hold any bits, and a gradient may sum over it.
      const auto places = xla::Iota(operand.builder(),
                                    xla::ShapeUtil::MakeShape(xla::S32, shape.dimensions()), axis);
      const Operand& declared = op_.Declared(input.name);
      const bool nan =
          every_axis && declared.type != Type::kInteger && declared.role == Role::kConstant;
      const auto filler = nan ? xla::NanValue(operand.builder(), shape.element_type())
                              : xla::ScalarLike(operand, 0);
      operand = xla::Select(xla::Lt(places, found_.back().size), operand,
                            xla::Broadcast(filler, shape.dimensions()));
    }
    return operand;
  }

  std::optional<xla::XlaOp> real_count() const {
    if (!op_.spec().takes_real_count || found_.empty()) return std::nullopt;
    return found_.back().size;
  }

  xla::XlaOp Restore(int index, const Tensor& planned, xla::XlaOp result) const {
    const int declared = AxisOf(planned);
    if (found_.empty() || declared == Operand::kNoAxis) return result;
    if (declared != Operand::kEveryAxis) {
      return xla::SetDimensionSize(result, found_.back().size, declared);
    }
    // Finds which axis of this input gives each axis of the result its size: the one that, when it
    // alone is known, lets the shape function infer that size.
    const Shape without = ShapeKnowing(index, nullptr);
    for (const Found& found : found_) {
      const Shape with = ShapeKnowing(index, &found);
      for (int axis = 0; axis < with.rank(); ++axis) {
        if (with[axis] != without[axis]) result = xla::SetDimensionSize(result, found.size, axis);
      }
    }
    return result;
  }

 private:
  struct Found {
    int input, axis;
    xla::XlaOp size;
  };

  int AxisOf(const Tensor& tensor) const {
    const int axis = op_.Declared(tensor.name).dynamic_axis;
    return axis < 0 ? axis + tensor.shape.rank() : axis;
  }

  Shape ShapeKnowing(int result, const Found* only) const {
    Operands vague = inputs_;
    for (Tensor& input : vague.tensors) input.shape.sizes.assign(input.shape.rank(), kUnknown);
    if (only) {
      vague.tensors[only->input].shape.sizes[only->axis] =
          inputs_.tensors[only->input].shape[only->axis];
    }
    return op_.Plan(vague).tensors[result].shape;
  }

  const Op& op_;
  const Operands& inputs_;
  std::vector<Found> found_;
};

xla::Shape RowMajor(xla::PrimitiveType type, absl::Span<const int64_t> sizes) {
  return xla::ShapeUtil::MakeShapeWithDescendingLayout(type, sizes);
}

class Lowering : public tf::XlaOpKernel {
 public:
  using XlaOpKernel::XlaOpKernel;

  void Compile(tf::XlaOpKernelContext* context) override {
    OP_REQUIRES_OK(context, Guarded(type_string(), [&] { return Lower(context); }));
  }

 private:
  absl::Status Lower(tf::XlaOpKernelContext* context) const {
    const Node node(def());
    Operands inputs = node.inputs;
    std::vector<xla::Shape> shapes;
    for (int i = 0; i < context->num_inputs(); ++i) {
      const absl::StatusOr<xla::Shape> shape = context->builder()->GetShape(context->Input(i));
      if (!shape.ok()) return shape.status();
      const auto sizes = shapes.emplace_back(*shape).dimensions();
      inputs.tensors[i].shape.sizes.assign(sizes.begin(), sizes.end());
    }
    const std::vector<Tensor> results = node.Plan(inputs).tensors;

    DynamicSizes dynamic(node.op, inputs);
    std::vector<xla::XlaOp> operands;
    std::vector<xla::Shape> operand_shapes, result_shapes;
    std::string names;
    for (int i = 0; i < context->num_inputs(); ++i) {
      operands.push_back(dynamic.Strip(i, context->Input(i), shapes[i]));
      operand_shapes.push_back(RowMajor(shapes[i].element_type(), shapes[i].dimensions()));
      names.append(inputs.tensors[i].name).append(" ");
    }
    if (const auto count = dynamic.real_count()) {
      operands.push_back(*count);
      operand_shapes.push_back(RowMajor(xla::S32, {}));
      names.append(kRealCount.name);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      // XLA aborts on a shape too large for it.
      if (results[i].bytes() > int64_t{1} << 46) throw std::bad_alloc();
      result_shapes.push_back(RowMajor(context->output_xla_type(i), results[i].shape.sizes));
    }

    const std::string config = absl::StrCat(
        "{op = \"", type_string(), "\", attributes = \"", node.attributes, "\", inputs = \"", names,
        "\", tf32 = ", tf::tensor_float_32_execution_enabled() ? "true" : "false", "}");
    const xla::XlaOp tuple = xla::CustomCallWithLayout(
        context->builder(), kCustomCallTarget, operands,
        xla::ShapeUtil::MakeTupleShape(result_shapes), operand_shapes, config,
        /*has_side_effect=*/false, /*output_operand_aliasing=*/{}, /*literal=*/nullptr,
        xla::CustomCallSchedule::SCHEDULE_NONE, xla::CustomCallApiVersion::API_VERSION_TYPED_FFI);
    for (size_t i = 0; i < results.size(); ++i) {
      context->SetOutput(i, dynamic.Restore(i, results[i], xla::GetTupleElement(tuple, i)));
    }
    return absl::OkStatus();
  }
};

// REGISTER_XLA_OP would do nothing if any op had run before this library was loaded. The priority
// puts these ahead of the kernels in ../without_xla.cc.
[[maybe_unused]] const bool kOnCpu =
    RegisterForEveryOp<Lowering>("XLA_CPU_JIT", "RoiopsLowering", 1);
#ifdef TF_ROIOPS_CUDA
[[maybe_unused]] const bool kOnGpu =
    RegisterForEveryOp<Lowering>("XLA_GPU_JIT", "RoiopsLowering", 1);
#endif

}  // namespace
}  // namespace tf_roiops
