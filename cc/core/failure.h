// What an adapter reports when an op has thrown.
#pragma once

#include <exception>
#include <string>

namespace tf_roiops {

// The codes are those of both absl::StatusCode and XLA's FFI.
struct Failure {
  enum Code { kInvalidArgument = 3, kResourceExhausted = 8, kInternal = 13 } code;
  std::string message;
};

// `name` is the op's, as in the registry.
Failure Describe(const std::string& name, const std::exception& error);

}  // namespace tf_roiops
