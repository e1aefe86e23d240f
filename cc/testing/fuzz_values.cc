// The values in a drawn call's tensors: ordinary ones from a seed, then a few extreme ones.
#include <cmath>
#include <random>

#include "cc/testing/elements.h"
#include "cc/testing/fuzz_call.h"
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

double Ordinary(const RoiopsCall& call, std::string_view name, const Tensor& tensor,
                const Operands& inputs, int64_t index, std::minstd_rand& random) {
  const auto below = [&](int64_t count) -> double { return random() % Max<int64_t>(count, 1); };
  const Shape& map = inputs.features[0].shape;
  const auto image = [&] { return below(8) && map[0] ? below(map[0]) : -1; };
  const auto boxes = [&] { return inputs.boxes ? inputs.boxes.shape[-2] : 0; };
  if (name == "box_indices") return image();
  if (name == "levels") return below(inputs.features.size());
  if (name == "box_count") return below(boxes() + 1);
  if (name == "boxes_per_image") return (boxes() + index) / tensor.shape.elements();
  if (name == "boxes" && tensor.shape.rank() > 1) {
    const bool rotated = std::string_view(call.op).find("Rotated") != std::string_view::npos;
    if (tensor.shape[-1] > 4 + rotated && index % tensor.shape[-1] == 0) return image();
    // Quarters, to land on pixel centres and edges often.
    return below(4 * map[1 + random() % 2] + 16) / 4 - 2;
  }
  // Few values, so that maxima tie, but inexact ones, so that the order of a sum shows.
  return name == "offsets" ? below(49) / 8 - 3 : below(127) / 63 - 1;
}

}  // namespace

bool FillInputs(RoiopsCall& call, Choices& choices, const Settings& settings, Memory& memory) {
  const Operands inputs = OperandsOf(call.inputs, call.input_count);
  std::minstd_rand random(1 + choices.Below(256));
  for (int i = 0; i < call.input_count; ++i) {
    memory.Provide(call.inputs[i], settings);
    const Tensor tensor = TensorOf(call.inputs[i]);
    for (int64_t at = 0, count = tensor.shape.elements(); at < count; ++at) {
      Store(tensor.data, tensor.dtype, at,
            Ordinary(call, call.inputs[i].name, tensor, inputs, at, random));
    }
  }
  bool small = true;
  while (!choices.OneIn(4) && choices.Below(256)) {
    const RoiopsTensor& input = call.inputs[choices.Below(call.input_count)];
    const int64_t count = TensorOf(input).shape.elements();
    if (!count) continue;
    const double value = Extreme(choices);
    Store(input.data, DType(input.dtype), choices.Below(count), value);
    const std::string_view name = input.name;
    const bool summed = name == "features" || name == "grad" || name == "mask" || name == "filters";
    if (summed && !(std::fabs(value) <= 2)) small = false;
  }
  return small;
}

}  // namespace tf_roiops::testing
