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

// Marks a function by which a family registers itself. It runs as the library loads, before the
// static objects that declare the ops to TensorFlow. That is also before the static objects of its
// own file, so it must not use them.
#define TF_ROIOPS_REGISTRATION __attribute__((constructor(200))) static

namespace tf_roiops {

class Op;

// SavedModels store the names, operands and attributes. Change them only by adding attributes that
// have defaults.
struct OpSpec {
  // The key to each back end's table.
  std::string_view family;
  // The op's name in TensorFlow's registry, and its name in error messages.
  std::string name, label;
  std::vector<Operand> inputs, results;
  // In the syntax of REGISTER_OP. Leave out the attributes for the operands' types, and
  // `channels_first`: shared code adds them.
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
  // The names that `with_respect_to` accepted in an earlier release, if those were more than
  // gradient_names(). SavedModels store the definition, so it must not change.
  std::vector<std::string_view> released_gradient_names = {};
  // For a first result whose channel axis is [part][channel] with channels last, but
  // [channel][part] with channels first. Returns the number of parts.
  int (*channel_parts)(const Op& op) = nullptr;
  // Whether the first input may also be uint8 or bool, which the kernels then read without a float
  // copy. The result is float32 and not the input's type, which one definition cannot express. So
  // this registers a second op, with "Bytes" after the name, which has no gradient op.
  bool reads_bytes = false;
  // Whether every channel is treated alone, like an image of the batch. With `channels_first` the
  // kernels then see that many images of one channel, and nothing is transposed.
  bool channels_apart = false;

  bool has_channels() const { return results.front().channel_axis != Operand::kNoAxis; }
  // The inputs that can have a gradient. If there are any, the op has a gradient op.
  std::vector<std::string_view> gradient_names() const;
  std::string gradient_op() const { return name + "Grad"; }
  std::string tangent_op() const { return name + "Tangent"; }
  // The op's own name, and those of its gradient and tangent ops if it has them.
  std::vector<std::string> op_names() const;
};

void Register(OpSpec spec);
// By name.
const std::map<std::string, OpSpec>& Specs();
// The spec of an op, or of its gradient or tangent op.
const OpSpec& FindSpec(const std::string& name);
// The names of all ops, including gradient and tangent ops.
std::vector<std::string> OpNames();

}  // namespace tf_roiops
