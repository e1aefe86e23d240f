// One op, gradient op or tangent op with its attributes. Every adapter (TensorFlow, XLA, the C
// interface) builds an Op, asks it for its results' shapes, allocates them, and hands all three to
// a back end's Run().
#pragma once

#include <any>
#include <string>
#include <vector>

#include "cc/core/spec.h"

namespace tf_roiops {

class Op {
 public:
  // `name` is as in the registry; `attributes` as in attributes.h.
  Op(const std::string& name, const std::string& attributes);

  const OpSpec& spec() const { return *spec_; }
  bool is_gradient() const { return !with_respect_to_.empty(); }
  bool is_tangent() const { return inputs_.back().name == kTangent; }
  bool channels_first() const { return channels_first_; }
  // What the spec's `parse` gave.
  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(options_);
  }

  // The declaration behind any tensor of a call. Refuses a name that has none.
  const Operand& Declared(std::string_view name) const;
  Role RoleOf(const Operand& input) const;

  // Where a tensor of the call has channels that are not last, or Operand::kNoAxis.
  int ChannelAxis(const Tensor& tensor) const;
  // Moves the channels to the end of the operands' shapes. It does not move their data.
  Operands WithChannelsLast(Operands operands) const;

  // Checks all that can be checked without reading a tensor, and gives the results, without data.
  Operands Plan(const Operands& inputs) const;

 private:
  Operands PlanChannelsLast(const Operands& inputs) const;
  void CheckCountsAndTypes(const Operands& inputs) const;
  Operands PlanGradients(const Operands& inputs, const Shape& output) const;

  const OpSpec* spec_;
  // The spec's inputs, followed by any that shared code adds, such as kGrad.
  std::vector<Operand> inputs_;
  std::any options_;
  std::vector<std::string> with_respect_to_;
  bool channels_first_;
};

// The type that an operand has in a call of type `call`.
DType TypeIn(DType call, Type type);

}  // namespace tf_roiops
