// Gives TensorFlow a definition and the one shape function for every spec.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/tensorflow/node.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tf_roiops {
namespace {

namespace tf = tensorflow;
using tf::shape_inference::InferenceContext;

absl::Status InferShapes(const std::string& name, InferenceContext* context) {
  const Node node(name, [&](const std::string& attr) { return context->GetAttr(attr); });
  Operands inputs = node.inputs;
  for (int i = 0; i < context->num_inputs(); ++i) {
    const auto handle = context->input(i);
    Shape& shape = inputs.tensors.at(i).shape;
    shape.has_rank = context->RankKnown(handle);
    for (int axis = 0; axis < context->Rank(handle); ++axis) {
      shape.sizes.push_back(context->Value(context->Dim(handle, axis)));
    }
  }
  int output = 0;
  for (const Tensor& result : node.Plan(inputs).tensors) {
    std::vector<tf::shape_inference::DimensionHandle> sizes;
    for (const int64_t size : result.shape.sizes) sizes.push_back(context->MakeDim(size));
    context->set_output(
        output++, result.shape.has_rank ? context->MakeShape(sizes) : context->UnknownShape());
  }
  return absl::OkStatus();
}

constexpr const char* kAllowed[] = {"{half, bfloat16, float, double}", "{float, double}",
                                    "{int32, int64}", "{uint8, bool}"};

const char* Allowed(Type type) { return kAllowed[static_cast<int>(type)]; }

class Definition {
 public:
  // A gradient or tangent op has its op's inputs and attributes.
  Definition(const std::string& name, const OpSpec& spec)
      : builder_(name), of_bytes_(spec.inputs.front().type == Type::kByte) {
    for (const Operand& input : spec.inputs) AddInput(input);
    for (const std::string& attribute : spec.attributes) builder_.Attr(attribute);
    for (const auto& [attribute, type] : types_) {
      builder_.Attr(absl::StrCat(attribute, ": ", Allowed(type)));
    }
    if (name == spec.tangent_op()) {
      builder_.Input(std::string(kTangent) + ": " + TypeOf(spec.inputs.front()));
    }
    name == spec.gradient_op() ? AddGradients(spec) : AddResults(spec);
    builder_.SetShapeFn([name](InferenceContext* context) {
      return Guarded(name, [&] { return InferShapes(name, context); });
    });
  }

  void Register() const {
    tf::OpRegistry::Global()->Register(
        [builder = builder_](tf::OpRegistrationData* data) { return builder.Finalize(data); });
  }

 private:
  std::string TypeOf(const Operand& operand) const {
    if (operand.type == Type::kValue) return of_bytes_ ? "float" : "T";
    if (operand.type == Type::kByte) return of_bytes_ ? "T" : "bool";
    return operand.type == Type::kPosition ? "P" : "int32";
  }

  void AddInput(const Operand& input) {
    const std::string name(input.name), list(input.list_attribute);
    if (input.count == Count::kOptional) {
      builder_.Input(name + ": " + list).Attr(list + ": list(" + Allowed(input.type) + ") >= 0");
      return;
    }
    const std::string type = input.type == Type::kInteger ? "T" + name : TypeOf(input);
    const std::pair entry{type, input.type};
    if (!std::count(types_.begin(), types_.end(), entry)) types_.push_back(entry);
    if (input.count == Count::kOne) {
      builder_.Input(name + ": " + type);
    } else {
      builder_.Input(name + ": " + list + " * " + type).Attr(list + ": int >= 1");
    }
  }

  void AddResults(const OpSpec& spec) {
    for (const Operand& result : spec.results) {
      builder_.Output(std::string(result.name) + ": " + TypeOf(result));
    }
  }

  void AddGradients(const OpSpec& spec) {
    const auto& released = spec.released_gradient_names;
    const auto quote = [](std::string* text, std::string_view name) {
      text->append("'").append(name).append("'");
    };
    const std::string names =
        absl::StrJoin(released.empty() ? spec.gradient_names() : released, ", ", quote);
    builder_.Input(std::string(kGrad) + ": " + TypeOf(spec.results.front()))
        .Output("gradients: Tgradients")
        .Attr("with_respect_to: list({" + names + "}) >= 1")
        .Attr(absl::StrCat("Tgradients: list(", Allowed(Type::kValue), ") >= 1"));
  }

  tf::OpDefBuilder builder_;
  const bool of_bytes_;
  // The attributes that each hold one type.
  std::vector<std::pair<std::string, Type>> types_;
};

[[maybe_unused]] const bool kDefined = [] {
  for (const std::string& name : OpNames()) Definition(name, FindSpec(name)).Register();
  return true;
}();

}  // namespace
}  // namespace tf_roiops
