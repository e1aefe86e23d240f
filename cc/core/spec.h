// All that shared code knows of an op. Its definition, shape function, OpKernels, XLA lowering,
// gradients and fuzzing are derived from this.
#pragma once

#include <any>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cc/core/attributes.h"
#include "cc/core/operand.h"

// Marks a function by which a family registers itself. It runs as the library loads, ahead of the
// static objects that tell TensorFlow of the ops, and so ahead of its own file's.
#define TF_ROIOPS_REGISTRATION __attribute__((constructor(200))) static

namespace tf_roiops {

class Op;

// SavedModels store the names, operands and attributes. Change them only by adding attributes that
// have defaults.
struct OpSpec {
  // The key to each back end's table.
  std::string_view family;
  // In TensorFlow's registry, and in messages.
  std::string name, label;
  std::vector<Operand> inputs, results;
  // In the syntax of REGISTER_OP. Those that hold the operands' types are derived, and so is
  // `channels_first` if the first result has a channel axis.
  std::vector<std::string> attributes;

  // Checks the attributes, and gives what Op::options() returns.
  std::function<std::any(const Attributes&)> parse;
  // Checks the inputs' shapes, and gives one for each result. Counts and types have been checked,
  // and channels are last.
  std::vector<Shape> (*shapes)(const Op& op, const Operands& inputs);
  // For an op whose attributes can change an input's role.
  Role (*role)(const Op& op, const Operand& input) = nullptr;
  // Whether its first input can have Role::kSelected. It then has a tangent op, which reads
  // kTangent at the places that the first input selects. Gradients of every order are made of the
  // three ops.
  bool may_select = false;
  // Whether the kernels read kRealCount. If not, XLA's padding is filled with zeros.
  bool takes_real_count = false;
  // What a released definition lets `with_respect_to` name, if that is more than gradient_names().
  std::vector<std::string_view> released_gradient_names = {};
  // If the first result's channels are [parts][channels] when last and [channels][parts] when
  // first.
  int (*channel_parts)(const Op& op) = nullptr;
  // Whether its first input may also be uint8 or bool, and is then read as it is. A result cannot
  // have another type in the same op, so this declares a second one, which has no gradient op.
  bool reads_bytes = false;

  bool has_channels() const { return results.front().channel_axis != Operand::kNoAxis; }
  // The inputs that can have a gradient. If there are any, the op has a gradient op.
  std::vector<std::string_view> gradient_names() const;
  std::string gradient_op() const { return name + "Grad"; }
  std::string tangent_op() const { return name + "Tangent"; }
  // Its own name, and those of the two others that it has.
  std::vector<std::string> op_names() const;
};

void Register(OpSpec spec);
// By name.
const std::map<std::string, OpSpec>& Specs();
// The spec of an op, or of its gradient or tangent op.
const OpSpec& FindSpec(const std::string& name);
// All of those.
std::vector<std::string> OpNames();

}  // namespace tf_roiops
