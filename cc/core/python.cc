// What tf_roiops/_core/specs.py reads of a spec, beyond the op's definition.
#include "cc/core/op.h"

using namespace tf_roiops;

// Returns a word for each input, or null if the op refuses the attributes. A gradient that is made
// apart has a "/apart" after its role. The text lasts until the thread's next call.
extern "C" const char* tf_roiops_roles(const char* name, const char* attributes) try {
  static constexpr const char* kRoles[] = {"constant", "linear", "selected", "position"};
  thread_local std::string text;
  text.clear();
  const Op op(name, attributes);
  for (const Operand& input : op.spec().inputs) {
    text.append(kRoles[static_cast<int>(op.RoleOf(input))]);
    text.append(input.gradient_apart ? "/apart " : " ");
  }
  return text.c_str();
} catch (const std::exception&) {
  return nullptr;
}

// Returns the axis that holds an operand's channels under `channels_first`, or 0 if it has no
// channels.
extern "C" int tf_roiops_channel_axis(const char* name, const char* operand) {
  const OpSpec& spec = FindSpec(name);
  for (const auto* operands : {&spec.inputs, &spec.results}) {
    for (const Operand& found : *operands) {
      if (found.name == operand && found.channel_axis != Operand::kNoAxis)
        return found.channel_axis;
    }
  }
  return 0;
}
