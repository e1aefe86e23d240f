// One op with its attributes. Every host (TensorFlow, XLA, the C interface) builds an Op, asks it
// for its results' shapes, allocates them, and hands all three to a back end's Run().
#pragma once

#include <exception>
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

// The codes are those of both absl::StatusCode and XLA's FFI.
struct Failure {
  enum Code { kInvalidArgument = 3, kResourceExhausted = 8, kInternal = 13 } code;
  std::string message;
};

// What a host reports when the op called `name` in the registry has thrown.
Failure Describe(const std::string& name, const std::exception& error);

class Op {
 public:
  // `name` is as in the registry; `attributes` as in attributes.h.
  Op(const std::string& name, const std::string& attributes);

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
