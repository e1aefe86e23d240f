#include "cc/core/failure.h"

#include "cc/core/error.h"
#include "cc/core/spec.h"

namespace tf_roiops {

Failure Describe(const std::string& name, const std::exception& error) {
  const OpSpec& spec = FindSpec(name);
  const std::string label = (name == spec.name ? "" : "gradient of ") + spec.label + ": ";
  if (dynamic_cast<const std::bad_alloc*>(&error)) {
    return {Failure::kResourceExhausted, label + "out of memory."};
  }
  const bool callers_fault = dynamic_cast<const BadInput*>(&error);
  return {callers_fault ? Failure::kInvalidArgument : Failure::kInternal, label + error.what()};
}

}  // namespace tf_roiops
