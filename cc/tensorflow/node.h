// Translates between TensorFlow's nodes and the core's ops, for shape functions, OpKernels and XLA.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cc/core/error.h"
#include "cc/core/failure.h"
#include "cc/core/op.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/types.h"

namespace tf_roiops {

// Gives a node's attribute, or null.
using AttrFinder = std::function<const tensorflow::AttrValue*(const std::string&)>;

struct Node {
  // `name` is the op's, as in the registry.
  Node(const std::string& name, const AttrFinder& attrs);
  explicit Node(const tensorflow::NodeDef& node);

  // The inputs' names and types. They have no shapes or data yet.
  Operands inputs;
  // As attributes.h describes.
  std::string attributes;
  Op op;

  // Refuses results that differ from those the node declares.
  Operands Plan(const Operands& operands) const;

 private:
  std::vector<DType> outputs_;
};

// Runs `body`, which returns a status, and turns its exceptions into one.
template <class Body>
absl::Status Guarded(const std::string& name, Body body) {
  try {
    return body();
  } catch (const std::exception& error) {
    const Failure failure = Describe(name, error);
    return {absl::StatusCode(failure.code), failure.message};
  }
}

}  // namespace tf_roiops
