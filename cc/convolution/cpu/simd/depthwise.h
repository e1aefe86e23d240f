// A depthwise filter scales each channel of a sample, so these loops need no columns.
#pragma once

#include "cc/cpu/simd/taps.h"

namespace tf_roiops::convolution::cpu {

using namespace tf_roiops::cpu;

// Rows of P that may be read up to a vector past their channels.
template <class P>
struct WidenedRows {
  const P* data;
  int64_t stride;
};

// Each row of `taps` is one location, and has four corners for each tap of the kernel.
template <class P>
struct DepthwiseKernels {
  template <InstructionSet>
  static DepthwiseKernels For(DType dtype);

  // Sums each location's samples times their taps' rows of `filters`.
  void (*convolve)(const Taps<P>& taps, WidenedRows<P> filters, OutputRows sums, bool accumulate);
  // The other loops take one tap. This one adds samples times gradients to its filter's gradient.
  void (*correlate)(const Taps<P>& taps, WidenedRows<P> grads, P* sums);
  // Like the loops of TapKernels with these names, but the gradients are first multiplied by
  // `filter`.
  void (*dot)(const Taps<P>& taps, WidenedRows<P> grads, const P* filter, P* dots);
  void (*scatter)(const Taps<P>& taps, WidenedRows<P> grads, const P* filter);
};

}  // namespace tf_roiops::convolution::cpu
