#include "cc/tensorflow/node.h"

#include <iomanip>
#include <locale>

#include "tensorflow/core/framework/attr_value.pb.h"
#include "tensorflow/core/framework/op.h"

namespace tf_roiops {
namespace {

namespace tf = tensorflow;

const tf::OpDef& Definition(const std::string& name) {
  return tf::OpRegistry::Global()->LookUp(name)->op_def;
}

const tf::AttrValue& Value(const tf::OpDef& definition, const AttrFinder& attrs,
                           const std::string& name) {
  if (const tf::AttrValue* value = attrs(name)) return *value;
  for (const auto& attr : definition.attr()) {
    if (attr.name() == name && attr.has_default_value()) return attr.default_value();
  }
  Refuse(name, " is missing");
}

std::string AttributeText(const tf::OpDef& definition, const AttrFinder& attrs) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::setprecision(9);  // Enough to give every float32 back.
  for (const auto& attr : definition.attr()) {
    const tf::AttrValue& value = Value(definition, attrs, attr.name());
    text << ' ' << attr.name() << '=';
    if (value.has_i()) text << value.i();
    if (value.has_f()) text << value.f();
    if (value.has_b()) text << value.b();
    if (value.has_s()) text << value.s();
    for (const auto& item : value.list().i()) text << item << ',';
    for (const auto& item : value.list().f()) text << item << ',';
    for (const auto& item : value.list().s()) text << item << ',';
  }
  return text.str();
}

DType Translate(const std::string& name, int dtype) {
  constexpr tf::DataType kTypes[] = {tf::DT_HALF,  tf::DT_BFLOAT16, tf::DT_FLOAT, tf::DT_DOUBLE,
                                     tf::DT_INT32, tf::DT_INT64,    tf::DT_UINT8};
  if (dtype == tf::DT_BOOL) return DType::kUInt8;
  for (const tf::DataType& type : kTypes) {
    if (type == dtype) return DType(&type - kTypes);
  }
  Refuse(name, " cannot be ", tf::DataTypeString(tf::DataType(dtype)));
}

// One type for each tensor of an argument.
std::vector<DType> TypesOf(const tf::OpDef& definition, const AttrFinder& attrs,
                           const tf::OpDef::ArgDef& argument) {
  const auto value = [&](const std::string& name) -> auto& {
    return Value(definition, attrs, name);
  };
  std::vector<DType> types;
  if (argument.type() != tf::DT_INVALID) {
    types.push_back(Translate(argument.name(), argument.type()));
  } else if (argument.type_list_attr().empty()) {
    const int64_t count = argument.number_attr().empty() ? 1 : value(argument.number_attr()).i();
    types.assign(count, Translate(argument.name(), value(argument.type_attr()).type()));
  } else {
    for (const int type : value(argument.type_list_attr()).list().type()) {
      types.push_back(Translate(argument.name(), type));
    }
  }
  return types;
}

}  // namespace

Node::Node(const std::string& name, const AttrFinder& attrs)
    : attributes(AttributeText(Definition(name), attrs)), op(name, attributes) {
  const tf::OpDef& definition = Definition(name);
  for (const auto& argument : definition.input_arg()) {
    for (const DType dtype : TypesOf(definition, attrs, argument)) {
      inputs.tensors.push_back({op.Declared(argument.name()).name, dtype, {}});
    }
  }
  for (const auto& argument : definition.output_arg()) {
    for (const DType dtype : TypesOf(definition, attrs, argument)) outputs_.push_back(dtype);
  }
}

Node::Node(const tf::NodeDef& node)
    : Node(node.op(), [&](const std::string& name) { return tf::AttrSlice(node).Find(name); }) {}

Operands Node::Plan(const Operands& operands) const {
  Operands results = op.Plan(operands);
  if (results.tensors.size() != outputs_.size()) {
    Refuse("Tgradients must hold ", results.tensors.size(), " types, got ", outputs_.size());
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const DType planned = results.tensors[i].dtype;
    if (outputs_[i] != planned)
      Refuse("each of Tgradients must be ", planned, ", got ", outputs_[i]);
  }
  return results;
}

}  // namespace tf_roiops
