// The handlers of the custom call in target.h, which a framework's adapter registers with its XLA.
// They need only XLA's FFI headers, and must be compiled with ones that are no newer than that XLA.
#pragma once

#include "xla/ffi/api/c_api.h"

extern "C" {
XLA_FFI_Error* tf_roiops_xla_cpu(XLA_FFI_CallFrame* frame);
// Only in a build with CUDA.
XLA_FFI_Error* tf_roiops_xla_cuda(XLA_FFI_CallFrame* frame);

// Says whether a GPU must give the same bits in every run. An adapter may replace it. It is asked
// on every run, as determinism may be turned on after a program was compiled.
extern bool (*tf_roiops_xla_is_deterministic)();
}
