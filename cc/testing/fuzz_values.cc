// The values in a drawn call's tensors: ordinary ones from a seed, then a few extreme ones.
#include <cmath>
#include <random>

#include "cc/testing/elements.h"
#include "cc/testing/fuzzing.h"
#include "cc/testing/translate.h"

namespace tf_roiops::testing {
namespace {

double Extreme(Choices& choose) {
  const double size = choose.Among<double>({0,           0.5,
                                            1,           2,
                                            1e-40,       1e-7,
                                            1 - 0x1p-24, 100,
                                            3000,        65504,
                                            0x1p20,      0x1p20 - 0.5,
                                            0x1p20 + 1,  0x1p24,
                                            0x1p31,      0x1p32,
                                            1e19,        3e38,
                                            1e308,       INFINITY,
                                            NAN,         choose.Below(256) / 8.0});
  return choose.OneIn(2) ? -size : size;
}

bool IsSummed(const Op& op, std::string_view name) {
  const Role role = op.RoleOf(op.Declared(name));
  return role == Role::kLinear || role == Role::kSelected;
}

double Ordinary(const Element& element) {
  if (const auto value = Fuzzings::Of(element.op.spec()).value(element)) return *value;
  if (element.tensor.dtype == DType::kUInt8) return element.Below(256);
  // Few values, so that maxima tie, but inexact ones, so that the order of a sum shows.
  if (IsSummed(element.op, element.tensor.name)) return element.Below(127) / 63 - 1;
  return element.Below(49) / 8 - 3;
}

}  // namespace

bool FillInputs(RoiopsCall& call, Choices& choices, const Settings& settings, Memory& memory) {
  const Op op(call.op, call.attributes);
  const Operands inputs = op.WithChannelsLast(OperandsOf(call.inputs, call.input_count));
  std::minstd_rand random(1 + choices.Below(256));
  for (int i = 0; i < call.input_count; ++i) {
    memory.Provide(call.inputs[i], settings);
    const Tensor tensor = TensorOf(call.inputs[i]);
    for (int64_t at = 0, count = tensor.shape.elements(); at < count; ++at) {
      Store(tensor.data, tensor.dtype, at, Ordinary({op, inputs, tensor, at, random}));
    }
  }
  bool small = true;
  while (!choices.OneIn(4) && choices.Below(256)) {
    const RoiopsTensor& input = call.inputs[choices.Below(call.input_count)];
    const int64_t count = TensorOf(input).shape.elements();
    if (!count) continue;
    const double value = Extreme(choices);
    Store(input.data, DType(input.dtype), choices.Below(count), value);
    if (IsSummed(op, input.name) && !(std::fabs(value) <= 2)) small = false;
  }
  return small;
}

}  // namespace tf_roiops::testing
