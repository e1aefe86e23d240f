// Deformable convolution on the CPU, for calls that have sites, inputs and outputs. `grad` is the
// gradient of the output.
#pragma once

#include "cc/convolution/cpu/call.h"

namespace tf_roiops::convolution::cpu {

template <class P>
void Convolve(const ConvCall<P>& call, void* output);

// These two take the place of Convolve and WriteFilterGradient, if the call is depthwise.
template <class P>
void ConvolveDepthwise(const ConvCall<P>& call, void* output);
template <class P>
void WriteDepthwiseFilterGradient(const ConvCall<P>& call, const void* grad, void* gradient);

template <class P>
void WriteColumns(const ConvCall<P>& call, void* output);
// As [image][channel][tap][site].
template <class P>
void WriteColumnsFirst(const ConvCall<P>& call, void* output);

// Whichever of features, offsets and mask `results` holds.
template <class P>
void WriteInputGradients(const ConvCall<P>& call, const void* grad, const Operands& results);

template <class P>
void WriteFilterGradient(const ConvCall<P>& call, const void* grad, void* gradient);

}  // namespace tf_roiops::convolution::cpu
