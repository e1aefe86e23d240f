// A list of boxes with their bounds in columns, so that a vector of them can be tested at once.
#pragma once

#include <algorithm>

#include "cc/cpu/buffer.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/overlap/cpu/simd/pairs.h"

namespace tf_roiops::overlap::cpu {

template <class P>
PairKernels<P> ActivePairKernels() {
  return ActiveMicrokernels<PairKernels<P>>(sizeof(P) == 8 ? DType::kFloat64 : DType::kFloat32);
}

template <class P>
class BoxList {
 public:
  explicit BoxList(int capacity) : pitch_(capacity + kWidestVector) {
    boxes_.Reserve(capacity);
    std::fill_n(bounds_.Reserve(4 * pitch_), 4 * pitch_, 0.0f);
  }

  void Set(int index, const Box<P>& box) {
    boxes_.data()[index] = box;
    const Bounds<float> bounds = BoundsOf(box);
    float* column = bounds_.data() + index;
    column[0] = bounds.x;
    column[pitch_] = bounds.y;
    column[2 * pitch_] = bounds.reach_x;
    column[3 * pitch_] = bounds.reach_y;
  }

  const Box<P>& operator[](int index) const { return boxes_.data()[index]; }

  BoundsColumns BoundsFrom(int index) const {
    const float* column = bounds_.data() + index;
    return {column, column + pitch_, column + 2 * pitch_, column + 3 * pitch_};
  }

 private:
  int64_t pitch_;
  Scratch<Box<P>> boxes_;
  Scratch<float> bounds_;
};

}  // namespace tf_roiops::overlap::cpu
