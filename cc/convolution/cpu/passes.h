// The CPU passes of deformable convolution. The head of each pass's source walks through the same
// example, which starts in forward.cc. The passes need a problem that is not empty. `grad` is the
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
// The same with channels first, as [image][channel][tap][location].
template <class P>
void WriteColumnsFirst(const ConvCall<P>& call, void* output);

// Writes the gradients of features, offsets and mask, or those of them that `results` holds.
template <class P>
void WriteInputGradients(const ConvCall<P>& call, const void* grad, const Operands& results);

template <class P>
void WriteFilterGradient(const ConvCall<P>& call, const void* grad, void* gradient);

}  // namespace tf_roiops::convolution::cpu
