// A depthwise filter scales each channel of a sample, so these loops need no columns.
#pragma once

#include "cc/cpu/simd/taps.h"

namespace tf_roiops::convolution::cpu {

using namespace tf_roiops::cpu;

// Rows of P that may be read up to a vector past their channels.
template <class P>
struct WideRows {
  const P* data;
  int64_t stride;
};

// A row of Taps is a site. It has four corners for each tap of the kernel, and `filters` a row.
template <class P>
struct DepthwiseKernels {
  template <InstructionSet>
  static DepthwiseKernels For(DType dtype);

  void (*convolve)(const Taps<P>& taps, WideRows<P> filters, OutputRows sums, bool accumulate);
  // The rest take one tap. This adds to its filter's gradient.
  void (*correlate)(const Taps<P>& taps, WideRows<P> grads, P* sums);
  // As those of TapKernels, for gradients that are first scaled by the filter.
  void (*dot)(const Taps<P>& taps, WideRows<P> grads, const P* filter, P* dots);
  void (*spread)(const Taps<P>& taps, WideRows<P> grads, const P* filter);
};

}  // namespace tf_roiops::convolution::cpu
