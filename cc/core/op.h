// One op with its attributes. Every host (TensorFlow, XLA, the C interface) builds an Op, asks it
// for its results' shapes, allocates them, and hands all three to a back end's Run().
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "cc/core/box_problem.h"
#include "cc/core/conv_problem.h"
#include "cc/core/tensor.h"

namespace tf_roiops {

// The registry's name of every op and gradient op.
std::vector<std::string> OpNames();

struct Result {
  std::string_view name;
  Tensor tensor;
};

class Op {
 public:
  // `name` is as in the registry; `attributes` as in attributes.h.
  Op(const std::string& name, const std::string& attributes);

  // The Python function behind a name in the registry, which starts every message.
  static std::string Label(const std::string& name);

  // Checks all that can be checked without reading a tensor, and gives the results, without data.
  std::vector<Result> Plan(const Operands& inputs) const;

  bool is_gradient() const { return !with_respect_to_.empty(); }
  // Exactly one of these is not null.
  const BoxOptions* box_options() const { return std::get_if<BoxOptions>(&options_); }
  const ConvOptions* conv_options() const { return std::get_if<ConvOptions>(&options_); }

 private:
  std::variant<BoxOptions, ConvOptions> options_;
  std::vector<std::string> with_respect_to_;
};

}  // namespace tf_roiops
