#include "cc/testing/drawing.h"

#include <algorithm>

#include "cc/core/window.h"
#include "cc/testing/fuzzing.h"
#include "cc/testing/translate.h"

namespace tf_roiops::testing {
namespace {

const OpSpec& AnySpec(Choices& choose) {
  return std::next(Specs().begin(), choose.Below(Specs().size()))->second;
}

std::string_view AnyInput(Choices& choose) {
  const std::vector<Operand>& inputs = AnySpec(choose).inputs;
  return inputs[choose.Below(inputs.size())].name;
}

void Rename(RoiopsTensor& tensor, std::string_view name) {
  tensor.name[name.copy(tensor.name, sizeof tensor.name - 1)] = 0;
}

}  // namespace

Drawing::Drawing(Choices& choices) : choose(choices), spec(AnySpec(choices)), op_(spec.name) {
  dtype_ = choose.Among({DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64});
  if (spec.inputs.front().type == Type::kByte) dtype_ = DType::kUInt8;
  const bool gradient = choose.OneIn(2) && !spec.gradient_names().empty();
  Fuzzings::Of(spec).draw(*this);
  if (spec.has_channels() && choose.OneIn(4)) MoveChannelsFirst();
  if (spec.takes_real_count && choose.OneIn(16)) Add(kRealCount, {});
  if (gradient) {
    MakeGradient();
  } else if (spec.may_select && choose.OneIn(3)) {
    Add(Input(kTangent, spec.inputs.front().type, Role::kLinear),
        TensorOf(call_.inputs[0]).shape.sizes);
    op_ = spec.tangent_op();
  }
  while (choose.OneIn(8)) Spoil();
}

void Drawing::Set(const char* attribute, const Sizes& values) {
  for (const int64_t value : values) attributes_[attribute] += std::to_string(value) + ",";
}

void Drawing::Pick(const char* attribute, std::initializer_list<const char*> words) {
  attributes_[attribute] = choose.Among(words);
}

Sizes Drawing::Window() {
  const auto step = [&] { return choose.OneIn(16) ? kMaxStep : choose.Among({1, 1, 2, 3}); };
  const Sizes kernel{Few(), Few()};
  Set("kernel_size", kernel);
  Set("strides", {step(), step()});
  Set("dilations", {step(), step()});
  Set("explicit_padding", {step() - 1, step() - 1, step(), step()});
  Pick("padding", {"SAME", "VALID", "EXPLICIT"});
  return kernel;
}

RoiopsTensor& Drawing::Add(const Operand& input, const Sizes& sizes) {
  RoiopsTensor& tensor = call_.inputs[call_.input_count++];
  Rename(tensor, input.name);
  const bool wide = input.type == Type::kInteger && choose.OneIn(2);
  const DType dtype = input.name == spec.inputs.front().name
                          ? TypeIn(dtype_, spec.inputs.front().type)
                          : TypeIn(dtype_, input.type);
  tensor.dtype = static_cast<int32_t>(wide ? DType::kInt64 : dtype);
  tensor.rank = sizes.size();
  std::copy(sizes.begin(), sizes.end(), tensor.sizes);
  return tensor;
}

Sizes Drawing::OutputSizes() {
  if (roiops_plan(&Finish()) != kRoiopsOk) return {1, 1, 1, 1};
  return TensorOf(call_.results[0]).shape.sizes;
}

void Drawing::MoveChannelsFirst() {
  Set("channels_first", {1});
  for (int i = 0; i < call_.input_count; ++i) {
    RoiopsTensor& tensor = call_.inputs[i];
    for (const Operand& input : spec.inputs) {
      if (input.name != tensor.name || input.channel_axis == Operand::kNoAxis) continue;
      int64_t* end = tensor.sizes + tensor.rank;
      std::rotate((input.channel_axis < 0 ? end : tensor.sizes) + input.channel_axis, end - 1, end);
    }
  }
}

void Drawing::MakeGradient() {
  const Sizes output = OutputSizes();
  const Operands inputs = OperandsOf(call_.inputs, call_.input_count);
  std::string& wanted = attributes_["with_respect_to"];
  for (const std::string_view name : spec.gradient_names()) {
    if (inputs[name] && !choose.OneIn(3)) wanted.append(name).append(",");
  }
  if (wanted.empty()) wanted.append(spec.gradient_names().front()).append(",");
  Add(Input(kGrad, spec.results.front().type, Role::kLinear), output);
  op_ = spec.gradient_op();
}

void Drawing::Spoil() {
  if (!attributes_.empty() && choose.OneIn(2)) {
    Pick(std::next(attributes_.begin(), choose.Below(attributes_.size()))->first.c_str(),
         {"", "0", "-1", "0,0", "1,1", "1,1,1", "1024,1", "1,1025", "32768,1", "32768,32768",
          "65536,65536", "2147483647,2147483648", "nan", "inf", "1e38", "1e-38", "64", "grad"});
    return;
  }
  if (op_ == spec.gradient_op() && choose.OneIn(4)) {
    attributes_["with_respect_to"].append(AnyInput(choose)).append(",");
    return;
  }
  RoiopsTensor& tensor = call_.inputs[choose.Below(call_.input_count)];
  int64_t& size = tensor.sizes[choose.Below(Max(tensor.rank, 1))];
  switch (choose.Below(5)) {
    case 0:
      size = choose.Among<int64_t>({0, 1, size + 1, size / 2, kMaxSide, kMaxCount, 1LL << 40});
      break;
    case 1:
      tensor.rank = choose.Below(7);
      break;
    case 2:
      tensor.dtype = choose.Below(7);
      break;
    case 3:
      Rename(tensor, choose.OneIn(4) ? kGrad : AnyInput(choose));
      break;
    default:
      if (call_.input_count > 1) tensor = call_.inputs[--call_.input_count];
  }
}

RoiopsCall& Drawing::Finish() {
  std::string text;
  for (const auto& [name, value] : attributes_) text += name + "=" + value + " ";
  std::snprintf(call_.op, sizeof call_.op, "%s", op_.c_str());
  std::snprintf(call_.attributes, sizeof call_.attributes, "%s", text.c_str());
  return call_;
}

}  // namespace tf_roiops::testing
