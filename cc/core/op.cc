#include "cc/core/op.h"

#include <algorithm>

#include "cc/core/checks.h"
#include "cc/core/error.h"

namespace tf_roiops {
namespace {

const Operand* Find(const std::vector<Operand>& operands, std::string_view name) {
  for (const Operand& operand : operands) {
    if (operand.name == name) return &operand;
  }
  return nullptr;
}

Operand ChangeIn(const Operand& operand, std::string_view name) {
  return Input(name, operand.type, Role::kLinear)
      .Dynamic(operand.dynamic_axis)
      .Channels(operand.channel_axis);
}

void CheckType(const Tensor& tensor, Type type, DType call) {
  if (type == Type::kInteger) {
    if (tensor.dtype == DType::kInt32 || tensor.dtype == DType::kInt64) return;
    Refuse(tensor.name, " must be int32 or int64, got ", tensor.dtype);
  } else if (type != Type::kByte && tensor.dtype > DType::kFloat64) {
    Refuse(tensor.name, " must be floats, got ", tensor.dtype);
  } else if (tensor.dtype != TypeIn(call, type)) {
    Refuse(tensor.name, " must be ", TypeIn(call, type), ", got ", tensor.dtype);
  }
}

}  // namespace

DType TypeIn(DType call, Type type) {
  if (type == Type::kInteger) return DType::kInt32;
  if (type == Type::kByte) return DType::kUInt8;
  return type == Type::kValue ? OutputFor(call) : PrecisionFor(call);
}

Op::Op(const std::string& name, const std::string& attributes)
    : spec_(&FindSpec(name)), inputs_(spec_->inputs) {
  const Attributes parsed(attributes);
  options_ = spec_->parse(parsed);
  channels_first_ =
      spec_->has_channels() && parsed.Has("channels_first") && parsed.Flag("channels_first");
  if (spec_->takes_real_count) inputs_.push_back(kRealCount);
  if (name == spec_->name) return;
  if (name == spec_->tangent_op()) {
    const Operand first = inputs_.front();
    if (RoleOf(first) != Role::kSelected)
      Refuse("with this mode, ", first.name, " selects nothing");
    inputs_.push_back(ChangeIn(first, kTangent));
    return;
  }
  inputs_.push_back(ChangeIn(spec_->results.front(), kGrad));
  with_respect_to_ = parsed.Words("with_respect_to");
  if (with_respect_to_.empty()) Refuse("with_respect_to must name at least one input");
}

const Operand& Op::Declared(std::string_view name) const {
  for (const auto* operands : {&inputs_, &spec_->results}) {
    if (const Operand* found = Find(*operands, name)) return *found;
  }
  Refuse("there is no argument called ", name);
}

Role Op::RoleOf(const Operand& input) const {
  return spec_->role ? spec_->role(*this, input) : input.role;
}

void Op::CheckCountsAndTypes(const Operands& inputs) const {
  for (const Operand& input : inputs_) {
    const auto count =
        std::count_if(inputs.tensors.begin(), inputs.tensors.end(),
                      [&](const Tensor& tensor) { return tensor.name == input.name; });
    if (!count && input.count != Count::kOptional) Refuse(input.name, " is missing");
    if (count > 1 && input.count != Count::kSeveral) {
      Refuse(input.name, " must be one tensor, got several");
    }
  }
  const std::string_view first = inputs_.front().name;
  if (inputs.tensors.front().name != first) Refuse(first, " must be the first input");
  for (const Tensor& tensor : inputs.tensors) {
    const Operand* input = Find(inputs_, tensor.name);
    if (!input) Refuse("there is no input called ", tensor.name);
    CheckType(tensor, input->type, inputs.dtype());
  }
  CheckShape(inputs[kRealCount], {}, "a scalar");
}

int Op::ChannelAxis(const Tensor& tensor) const {
  if (!channels_first_) return Operand::kNoAxis;
  const int declared = Declared(tensor.name).channel_axis, rank = tensor.shape.rank();
  const int axis = declared < 0 ? declared + rank : declared;
  return axis >= 0 && axis < rank ? axis : Operand::kNoAxis;
}

Operands Op::WithChannelsLast(Operands operands) const {
  for (Tensor& tensor : operands.tensors) {
    std::vector<int64_t>& sizes = tensor.shape.sizes;
    if (const int axis = ChannelAxis(tensor); axis != Operand::kNoAxis) {
      std::rotate(sizes.begin() + axis, sizes.begin() + axis + 1, sizes.end());
    }
  }
  return operands;
}

Operands Op::Plan(const Operands& inputs) const {
  CheckCountsAndTypes(inputs);
  if (!channels_first_) return PlanChannelsLast(inputs);
  Operands results;
  try {
    results = PlanChannelsLast(WithChannelsLast(inputs));
  } catch (const BadInput& error) {
    const std::string_view message = error.what();
    std::ostringstream given;
    for (const Tensor& tensor : inputs.tensors) {
      if (ChannelAxis(tensor) == Operand::kNoAxis) continue;
      if (message.find(tensor.name) != message.npos)
        given << ", " << tensor.name << " " << tensor.shape;
    }
    if (given.str().empty()) throw;
    Refuse(message, " These shapes have the channel axis moved last. As given with channels first",
           given.str());
  }
  for (Tensor& tensor : results.tensors) {
    std::vector<int64_t>& sizes = tensor.shape.sizes;
    if (const int axis = ChannelAxis(tensor); axis != Operand::kNoAxis) {
      std::rotate(sizes.begin() + axis, sizes.end() - 1, sizes.end());
    }
  }
  return results;
}

Operands Op::PlanChannelsLast(const Operands& inputs) const {
  CheckShape(inputs[kTangent], inputs.tensors.front().shape, "that of the first input");
  std::vector<Shape> shapes = spec_->shapes(*this, inputs);
  for (const Shape& shape : shapes) shape.elements();  // Refuses an overflow.
  if (is_gradient()) return PlanGradients(inputs, shapes.front());
  Operands results;
  for (const Operand& result : spec_->results) {
    Shape& shape = shapes.at(results.tensors.size());
    results.tensors.push_back({result.name, TypeIn(inputs.dtype(), result.type), std::move(shape)});
  }
  return results;
}

Operands Op::PlanGradients(const Operands& inputs, const Shape& output) const {
  CheckShape(inputs[kGrad], output, "that of the output");
  Operands results;
  for (const std::string& name : with_respect_to_) {
    const Operand* input = Find(spec_->inputs, name);
    if (!input || RoleOf(*input) == Role::kConstant || !inputs[name] || results[name]) {
      Refuse("with_respect_to must name inputs that are given, each once, got ", name);
    }
    for (const Tensor& tensor : inputs.All(*input)) {
      results.tensors.push_back({input->name, tensor.dtype, tensor.shape});
    }
  }
  return results;
}

}  // namespace tf_roiops
