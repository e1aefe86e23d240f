#include "cc/core/op.h"

#include <algorithm>

#include "cc/core/attributes.h"
#include "cc/core/error.h"

namespace tf_roiops {
namespace {

struct Entry {
  std::string name, label;
  std::variant<BoxKind, ConvKind> kind;
};

const std::vector<Entry>& Entries() {
  static const std::vector<Entry> entries = {
      {"RoiopsRoiAlign", "roi_align", BoxKind::kRoiAlign},
      {"RoiopsMultilevelRoiAlign", "multilevel_roi_align", BoxKind::kMultilevelRoiAlign},
      {"RoiopsRoiAlignRotated", "roi_align_rotated", BoxKind::kRoiAlignRotated},
      {"RoiopsRoiPool", "roi_pool", BoxKind::kRoiPool},
      {"RoiopsPsRoiPool", "ps_roi_pool", BoxKind::kPsRoiPool},
      {"RoiopsPsRoiAlign", "ps_roi_align", BoxKind::kPsRoiAlign},
      {"RoiopsDeformPsRoiPool", "deform_ps_roi_pool", BoxKind::kDeformPsRoiPool},
      {"RoiopsDeformConv2D", "deform_conv2d", ConvKind::kConvolution},
      {"RoiopsDeformIm2col", "deform_im2col", ConvKind::kColumns}};
  return entries;
}

const Entry& Find(const std::string& name) {
  for (const Entry& entry : Entries()) {
    if (name == entry.name || name == entry.name + "Grad") return entry;
  }
  Refuse("there is no op called ", name);
}

}  // namespace

std::vector<std::string> OpNames() {
  std::vector<std::string> names;
  for (const Entry& entry : Entries()) names.insert(names.end(), {entry.name, entry.name + "Grad"});
  return names;
}

Failure Describe(const std::string& name, const std::exception& error) {
  const Entry& entry = Find(name);
  const std::string label = (name == entry.name ? "" : "gradient of ") + entry.label + ": ";
  if (dynamic_cast<const std::bad_alloc*>(&error)) {
    return {Failure::kResourceExhausted, label + "out of memory."};
  }
  const bool callers_fault = dynamic_cast<const BadInput*>(&error);
  return {callers_fault ? Failure::kInvalidArgument : Failure::kInternal, label + error.what()};
}

Op::Op(const std::string& name, const std::string& attributes) {
  const Entry& entry = Find(name);
  const Attributes parsed(attributes);
  std::visit([&](auto kind) { options_ = ParseOptions(kind, parsed); }, entry.kind);
  if (name == entry.name) return;
  with_respect_to_ = parsed.Words("with_respect_to");
  if (with_respect_to_.empty()) Refuse("with_respect_to must name at least one input");
}

std::vector<Result> Op::Plan(const Operands& inputs) const {
  if (inputs.features.empty()) Refuse("features must hold at least one map, got none");
  const DType dtype = inputs.features[0].dtype;
  const Shape output =
      std::visit([&](const auto& options) { return OutputShape(options, inputs); }, options_);
  output.elements();  // Refuses an overflow.
  if (!is_gradient()) return {{"output", {dtype, output}}};

  if (!inputs.output) Refuse("grad is missing");
  CheckType("grad", inputs.output, dtype);
  CheckShape("grad", inputs.output, output, "that of the output");
  std::vector<Result> results;
  for (const std::string& name : with_respect_to_) {
    const size_t before = results.size();
    const auto offer = [&](std::string_view input, const Tensor& tensor) {
      if (name == input && tensor) results.push_back({input, {tensor.dtype, tensor.shape}});
    };
    for (const Tensor& level : inputs.features) offer("features", level);
    offer("offsets", inputs.offsets);
    offer("mask", inputs.mask);
    offer("filters", inputs.filters);
    if (results.size() == before ||
        std::count(with_respect_to_.begin(), with_respect_to_.end(), name) > 1) {
      Refuse("with_respect_to must name inputs that are given, each once, got ", name);
    }
  }
  return results;
}

}  // namespace tf_roiops
