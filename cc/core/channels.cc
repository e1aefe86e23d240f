#include "cc/core/channels.h"

#include <optional>
#include <utility>

namespace tf_roiops {
namespace {

// The copy that moves a tensor's channels from first to last, or nothing if no element would move.
std::optional<Transposition> ToBack(const Op& op, const Tensor& tensor) {
  const int axis = op.ChannelAxis(tensor);
  if (axis == Operand::kNoAxis || !tensor.bytes()) return std::nullopt;
  const bool as_output = tensor.name == kGrad || tensor.name == op.spec().results.front().name;
  const int64_t parts = as_output && op.spec().channel_parts ? op.spec().channel_parts(op) : 1;
  Transposition copy{tensor.dtype, 1, tensor.shape[axis] / parts, parts, 1, tensor.data, nullptr};
  for (int other = 0; other < tensor.shape.rank(); ++other) {
    if (other != axis) (other < axis ? copy.images : copy.columns) *= tensor.shape[other];
  }
  if (parts == 1 && Min(copy.rows, copy.columns) == 1) return std::nullopt;
  return copy;
}

// A gradient has its input's name. Several tensors of one name keep their order.
int InputOfGradient(const Operands& inputs, const Operands& gradients, int index) {
  const auto first_of_name = [&](const Operands& operands) {
    int first = 0;
    while (operands.tensors[first].name != gradients.tensors[index].name) ++first;
    return first;
  };
  return first_of_name(inputs) + index - first_of_name(gradients);
}

// Takes tensors whose shapes, but not whose data, have their channels last.
void CountChannelsAsImages(const Op& op, Operands& operands) {
  for (Tensor& tensor : operands.tensors) {
    if (op.ChannelAxis(tensor) == Operand::kNoAxis) continue;
    std::vector<int64_t>& sizes = tensor.shape.sizes;
    sizes.front() = Product(sizes.front(), std::exchange(sizes.back(), 1));
  }
}

}  // namespace

ChannelsLastCall::ChannelsLastCall(const Op& op, const Operands& given_inputs,
                                   const Operands& given_results, bool results_in_place,
                                   const std::function<void*(int64_t)>& allocate)
    : inputs(op.WithChannelsLast(given_inputs)), results(op.WithChannelsLast(given_results)) {
  if (op.spec().channels_apart) {
    CountChannelsAsImages(op, inputs);
    CountChannelsAsImages(op, results);
    return;
  }
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    Tensor& input = inputs.tensors[i];
    std::optional<Transposition> copy = ToBack(op, given_inputs.tensors[i]);
    // The gradient of a linear input does not depend on that input's values.
    const bool unread = op.RoleOf(op.Declared(input.name)) == Role::kLinear &&
                        results.All(op.Declared(input.name)).size() == results.tensors.size();
    if (!copy || unread) continue;
    copy->to = input.data = allocate(input.bytes());
    copy->input = i;
    before.push_back(*copy);
  }
  for (size_t i = 0; i < results.tensors.size() && !results_in_place; ++i) {
    Tensor& result = results.tensors[i];
    std::optional<Transposition> copy = ToBack(op, given_results.tensors[i]);
    if (!copy) continue;
    std::swap(copy->rows, copy->columns);
    copy->to = result.data;
    copy->from = result.data = allocate(result.bytes());
    if (op.is_gradient()) copy->input = InputOfGradient(inputs, results, i);
    after.push_back(*copy);
  }
}

}  // namespace tf_roiops
