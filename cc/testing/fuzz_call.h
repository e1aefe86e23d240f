// Draws calls for the fuzzer. Most are valid, since random shapes would never get past the checks.
#pragma once

#include "cc/testing/choices.h"
#include "cc/testing/host_run.h"

namespace tf_roiops::testing {

// An op, its attributes, and its inputs' types and shapes.
RoiopsCall DrawCall(Choices& choices);

// Gives the inputs memory and values. Returns whether the values that get summed are all small, so
// that two right answers must be close.
bool FillInputs(RoiopsCall& call, Choices& choices, const Settings& settings, Memory& memory);

}  // namespace tf_roiops::testing
