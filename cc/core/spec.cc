#include "cc/core/spec.h"

#include "cc/core/error.h"

namespace tf_roiops {
namespace {

// Never destroyed, as kernels may outlive static objects.
std::map<std::string, OpSpec>& Registry() {
  static auto& specs = *new std::map<std::string, OpSpec>;
  return specs;
}

OpSpec ForBytes(OpSpec spec) {
  spec.name += "Bytes";
  spec.inputs.front().type = Type::kByte;
  for (Operand& input : spec.inputs) input.role = Role::kConstant;
  spec.role = nullptr;
  spec.may_select = spec.reads_bytes = false;
  return spec;
}

}  // namespace

std::vector<std::string_view> OpSpec::gradient_names() const {
  std::vector<std::string_view> names;
  for (const Operand& input : inputs) {
    if (input.role != Role::kConstant) names.push_back(input.name);
  }
  return names;
}

std::vector<std::string> OpSpec::op_names() const {
  std::vector<std::string> names{name};
  if (!gradient_names().empty()) names.push_back(gradient_op());
  if (may_select) names.push_back(tangent_op());
  return names;
}

void Register(OpSpec spec) {
  if (spec.reads_bytes) Register(ForBytes(spec));
  const std::string name = spec.name;
  if (spec.has_channels()) spec.attributes.push_back("channels_first: bool = false");
  if (!Registry().emplace(name, std::move(spec)).second) {
    throw std::logic_error("two ops are called " + name);
  }
}

const std::map<std::string, OpSpec>& Specs() { return Registry(); }

const OpSpec& FindSpec(const std::string& name) {
  if (const auto found = Specs().find(name); found != Specs().end()) return found->second;
  for (const auto& [_, spec] : Specs()) {
    if (name.rfind(spec.name, 0) != 0) continue;
    for (const std::string& derived : spec.op_names()) {
      if (name == derived) return spec;
    }
  }
  Refuse("there is no op called ", name);
}

std::vector<std::string> OpNames() {
  std::vector<std::string> names;
  for (const auto& [name, spec] : Specs()) {
    for (const std::string& derived : spec.op_names()) names.push_back(derived);
  }
  return names;
}

}  // namespace tf_roiops
