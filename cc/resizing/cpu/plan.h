// Chooses the order of a call's two steps, and the size of its tiles. Only one image's shape
// decides the order, so neither the batch nor the threads can change a result's bits.
#pragma once

#include "cc/resizing/cpu/taps.h"

namespace tf_roiops::resizing::cpu {

enum class Order {
  kAcrossOnly,   // The width does not change.
  kAlongFirst,   // Each row that is read gets its new width, and then rows are blended.
  kAcrossFirst,  // Rows are blended, and then each gets its new width.
};

struct Plan {
  template <class P>
  Plan(const Problem<P>& problem, const AxisTaps<P>* axes);

  Order order;
  // Whether the step along rows works on interleaved groups of them.
  bool interleaved;
  // About how many processor cycles an image takes.
  double cycles;
  // A tile's size in the output.
  int images, size[kAxes];
};

}  // namespace tf_roiops::resizing::cpu
