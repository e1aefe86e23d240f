// The ops' declarations and checks for Python, which reads them in tf_roiops/_core/specs.py.
//
// Every function returns JSON, or "!" followed by the message of an error. The text lasts until the
// thread's next call. `op` is the name of an op, or of its gradient or tangent op, and `attributes`
// is as in core/attributes.h.
#include <algorithm>
#include <iomanip>
#include <locale>
#include <sstream>
#include <utility>

#include "cc/core/error.h"
#include "cc/core/failure.h"
#include "cc/core/op.h"

namespace tf_roiops {
namespace {

template <class Write>
const char* Answer(const char* op, Write write) {
  thread_local std::string text;
  try {
    std::ostringstream json;
    json.imbue(std::locale::classic());
    write(json);
    text = json.str();
  } catch (const std::exception& error) {
    text = "!" + Describe(op, error).message;
  }
  return text.c_str();
}

template <class Items, class WriteItem>
void WriteList(std::ostream& json, const Items& items, WriteItem write) {
  const char* separator = "";
  json << '[';
  for (const auto& item : items) {
    json << std::exchange(separator, ", ");
    write(item);
  }
  json << ']';
}

void WriteOperands(std::ostream& json, const std::vector<Operand>& operands) {
  WriteList(json, operands, [&](const Operand& operand) {
    json << "{\"name\": " << std::quoted(operand.name)
         << ", \"list_attribute\": " << std::quoted(operand.list_attribute)
         << ", \"gradient_apart\": " << std::boolalpha << operand.gradient_apart
         << ", \"channel_axis\": "
         << (operand.channel_axis == Operand::kNoAxis ? 0 : operand.channel_axis) << '}';
  });
}

void WriteWords(std::ostream& json, const std::vector<std::string>& words) {
  WriteList(json, words, [&](const std::string& word) { json << std::quoted(word); });
}

// In the order of DType.
constexpr std::string_view kTypes[] = {"float16", "bfloat16", "float32", "float64",
                                       "int32",   "int64",    "bool"};

// Each tensor is its name, its type, its rank and then its sizes. -1 stands for an unknown number.
Operands ReadInputs(const Op& op, const char* text) {
  Operands inputs;
  std::istringstream words(text);
  int rank;
  for (std::string name, type; words >> name >> type >> rank;) {
    const auto found = std::find(kTypes, std::end(kTypes), type == "uint8" ? "bool" : type);
    if (found == std::end(kTypes)) Refuse(name, " cannot be ", type);
    Shape shape{std::vector<int64_t>(Max(rank, 0)), rank >= 0};
    for (int64_t& size : shape.sizes) words >> size;
    inputs.tensors.push_back({op.Declared(name).name, DType(found - kTypes), shape});
  }
  return inputs;
}

}  // namespace
}  // namespace tf_roiops

using namespace tf_roiops;

extern "C" const char* tf_roiops_declaration(const char* op) {
  return Answer(op, [&](std::ostream& json) {
    const OpSpec& spec = FindSpec(op);
    json << "{\"label\": " << std::quoted(spec.label) << ", \"reads_bytes\": " << std::boolalpha
         << spec.reads_bytes;
    WriteWords(json << ", \"ops\": ", spec.op_names());
    WriteWords(json << ", \"attributes\": ", spec.attributes);
    WriteOperands(json << ", \"inputs\": ", spec.inputs);
    WriteOperands(json << ", \"results\": ", spec.results);
    json << '}';
  });
}

// Gives the role of each of the spec's inputs.
extern "C" const char* tf_roiops_roles(const char* name, const char* attributes) {
  static constexpr const char* kRoles[] = {"constant", "linear", "selected", "position"};
  return Answer(name, [&](std::ostream& json) {
    const Op op(name, attributes);
    WriteList(json, op.spec().inputs, [&](const Operand& input) {
      json << std::quoted(kRoles[static_cast<int>(op.RoleOf(input))]);
    });
  });
}

// Runs Op::Plan, and gives each result as its type and its shape, which is null if it has no rank.
extern "C" const char* tf_roiops_plan(const char* name, const char* attributes,
                                      const char* inputs) {
  return Answer(name, [&](std::ostream& json) {
    const Op op(name, attributes);
    WriteList(json, op.Plan(ReadInputs(op, inputs)).tensors, [&](const Tensor& result) {
      json << '[' << std::quoted(kTypes[static_cast<int>(result.dtype)]) << ", ";
      if (!result.shape.has_rank) json << "null";
      if (result.shape.has_rank) WriteList(json, result.shape.sizes, [&](int64_t n) { json << n; });
      json << ']';
    });
  });
}
