// Registers the custom call's handlers with TensorFlow's XLA.
#include "cc/xla/handler.h"
#include "cc/xla/target.h"
#include "tensorflow/core/util/determinism.h"
#include "xla/ffi/api/api.h"

namespace xla::ffi {
// XLA_FFI_GetApi is missing from tensorflow-cpu.
const XLA_FFI_Api* GetXlaFfiApi();
}  // namespace xla::ffi

namespace tf_roiops {
namespace {

XLA_FFI_REGISTER_HANDLER(xla::ffi::GetXlaFfiApi(), kCustomCallTarget, "Host", tf_roiops_xla_cpu);

#ifdef TF_ROIOPS_CUDA
XLA_FFI_REGISTER_HANDLER(xla::ffi::GetXlaFfiApi(), kCustomCallTarget, "CUDA", tf_roiops_xla_cuda);
[[maybe_unused]] const bool kFollowsTensorFlow =
    (tf_roiops_xla_is_deterministic = tensorflow::OpDeterminismRequired);
#endif

}  // namespace
}  // namespace tf_roiops
