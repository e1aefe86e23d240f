// What XLA finds where the build has no lowering for its device. With no kernel at all, TensorFlow
// would call the op unsupported and give no way out.
#include "cc/tensorflow/registration.h"

namespace tf_roiops {
namespace {

namespace tf = tensorflow;

#ifdef TF_ROIOPS_CUDA
constexpr bool kHasCuda = true;
#else
constexpr bool kHasCuda = false;
#endif

class WithoutXla : public tf::OpKernel {
 public:
  explicit WithoutXla(tf::OpKernelConstruction* context)
      : OpKernel(context), on_gpu_(context->device_type() == "XLA_GPU_JIT") {}

  void Compute(tf::OpKernelContext* context) override {
    const char* lack =
        "has no XLA support, which needs TensorFlow 2.20 or later and, in a C or C++ host, a call "
        "that loads libtf_roiops_xla.so";
    if (on_gpu_ && !kHasCuda) lack = "has no CUDA kernels, so XLA cannot compile it for a GPU";
    // Given this status code, TensorFlow runs a cluster that it formed by itself without compiling
    // it.
    context->SetStatus(absl::UnimplementedError(
        FindSpec(type_string()).label + ": this build of tf_roiops " + lack +
        ". Pass jit_compile=False to model.compile or tf.function."));
  }

 private:
  const bool on_gpu_;
};

[[maybe_unused]] const bool kOnCpu =
    RegisterForEveryOp<WithoutXla>("XLA_CPU_JIT", "RoiopsWithoutXla");
[[maybe_unused]] const bool kOnGpu =
    RegisterForEveryOp<WithoutXla>("XLA_GPU_JIT", "RoiopsWithoutXla");

}  // namespace
}  // namespace tf_roiops
