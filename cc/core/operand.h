// The inputs and results of an op: how each is declared, and the tensors that a call has for them.
#pragma once

#include <limits>
#include <string_view>
#include <vector>

#include "cc/core/tensor.h"

namespace tf_roiops {

// The first input of an op sets the type of a call.
enum class Type {
  kValue,     // Any float type, the same for all the values of a call.
  kPosition,  // float64 beside float64 values, and otherwise float32.
  kInteger,   // int32 or int64. A result is int32.
  kByte,      // uint8 or bool. A result is bool. In a call of this type, values are float32.
};

// How the op's first result depends on this input, when the other inputs stay fixed.
enum class Role {
  kConstant,  // It gets no gradient.
  kLinear,
  kSelected,  // It chooses among its own values, as for a maximum.
  kPosition,  // In any other way that has a derivative.
};

enum class Count { kOne, kOptional, kSeveral };

struct Operand {
  static constexpr int kNoAxis = std::numeric_limits<int>::max();
  // As a `dynamic_axis`, says that every axis may have its own dynamic size. XLA's padding is then
  // filled with NaN in a float input that has no gradient, and with 0 in any other.
  static constexpr int kEveryAxis = kNoAxis - 1;

  std::string_view name;
  Type type;
  Role role;
  Count count = Count::kOne;
  // An optional input is a list of no tensors or one. This attribute holds a list's length.
  std::string_view list_attribute = {};
  // Under XLA, the one axis whose size may depend on data. Negative axes count from the end.
  int dynamic_axis = kNoAxis;
  // Its gradient shares no work with the others, so it gets a node that a graph can prune.
  bool gradient_apart = false;
  // Where it has its channels in a call with `channels_first`. Negative axes count from the end.
  int channel_axis = kNoAxis;

  template <class T>
  constexpr Operand With(T Operand::* member, T value) const {
    Operand changed = *this;
    changed.*member = value;
    return changed;
  }
  constexpr Operand Optional(std::string_view attribute) const {
    return With(&Operand::count, Count::kOptional).With(&Operand::list_attribute, attribute);
  }
  constexpr Operand Several(std::string_view attribute) const {
    return With(&Operand::count, Count::kSeveral).With(&Operand::list_attribute, attribute);
  }
  constexpr Operand Dynamic(int axis) const { return With(&Operand::dynamic_axis, axis); }
  constexpr Operand GradientApart() const { return With(&Operand::gradient_apart, true); }
  constexpr Operand Channels(int axis) const { return With(&Operand::channel_axis, axis); }
};

constexpr Operand Input(std::string_view name, Type type, Role role) { return {name, type, role}; }
constexpr Operand Result(std::string_view name, Type type) { return {name, type, Role::kConstant}; }

// The last input of a gradient op: the gradient of the op's first result.
constexpr std::string_view kGrad = "grad";
// The last input of a tangent op: a change in the op's first input.
constexpr std::string_view kTangent = "tangent";
// XLA pads a dynamic axis to its bound. This int32 scalar says how much of it is real.
constexpr Operand kRealCount = Input("real_count", Type::kInteger, Role::kConstant).Optional({});

// The inputs or the results of one call, in order. A gradient has the name of its input.
struct Operands {
  std::vector<Tensor> tensors;

  // The first tensor of that name. If there is none, the Tensor that is returned converts to false.
  const Tensor& operator[](std::string_view name) const;
  const Tensor& operator[](const Operand& operand) const { return (*this)[operand.name]; }
  std::vector<Tensor> All(const Operand& operand) const;

  // The type of the call, if these are its inputs.
  DType dtype() const { return tensors.front().dtype; }
};

}  // namespace tf_roiops
