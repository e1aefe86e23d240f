// The box ops on the CPU. `grad` is the gradient of the output.
#pragma once

#include "cc/boxes/cpu/output.h"

namespace tf_roiops::boxes::cpu {

template <class P>
struct BoxAverage {
  static void Forward(const BoxCall<P>& call, BoxOutput<P>& output);
  static void FeatureGradient(const BoxCall<P>& call, const void* grad,
                              const std::vector<Tensor>& gradients);
  static void OffsetGradient(const BoxCall<P>& call, const void* grad, const Tensor& gradient);
};

template <class P>
struct BoxMaximum {
  static void Tangent(const BoxCall<P>& call, const void* tangent, void* output);
  static void Forward(const BoxCall<P>& call, BoxOutput<P>& output);
  static void FeatureGradient(const BoxCall<P>& call, const void* grad,
                              const std::vector<Tensor>& gradients);
};

template <class P>
void BoxGradient(const BoxCall<P>& call, const void* grad, const Tensor& gradient);

}  // namespace tf_roiops::boxes::cpu
