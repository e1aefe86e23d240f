// What a family tells the fuzzer, beyond its specs.
#pragma once

#include <optional>
#include <random>

#include "cc/core/family_table.h"
#include "cc/testing/drawing.h"
#include "cc/testing/host_run.h"

namespace tf_roiops::testing {

// One element of one input, which is waiting for its value.
struct Element {
  const Op& op;
  const Operands& inputs;
  const Tensor& tensor;
  int64_t index;
  std::minstd_rand& random;

  bool Of(const Operand& input) const { return tensor.name == input.name; }
  double Below(int64_t count) const { return random() % Max<int64_t>(count, 1); }
};

struct Fuzzing {
  void (*draw)(Drawing& drawing);
  // An ordinary value, where the input's role does not suggest one that gets far.
  std::optional<double> (*value)(const Element&) = [](const Element&) {
    return std::optional<double>();
  };
  // Roughly the samples behind an element of a tensor, by which slow calls are left out.
  int (*samples)(const Op&) = [](const Op&) { return 4; };
  // Whether rounding may rightly give the two back ends results that are far apart.
  bool (*may_differ)(const Op&) = [](const Op&) { return false; };
};

using Fuzzings = FamilyTable<Fuzzing>;

// Gives the inputs memory and values. Returns whether the values that get summed are all small, so
// that two right answers must be close.
bool FillInputs(RoiopsCall& call, Choices& choices, const Settings& settings, Memory& memory);

}  // namespace tf_roiops::testing
