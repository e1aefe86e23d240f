// The OpKernels of every op: check, allocate, and call a back end.
#include <optional>

#include "cc/cpu/run.h"
#include "cc/tensorflow/kept_result.h"
#include "cc/tensorflow/node.h"
#include "cc/tensorflow/registration.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/threadpool.h"

#ifdef TF_ROIOPS_CUDA
#include "cc/cuda/run.h"
#include "tensorflow/core/platform/tensor_float_32_utils.h"
#include "tensorflow/core/util/determinism.h"
#include "xla/stream_executor/stream.h"
#endif

namespace tf_roiops {
namespace {

namespace tf = tensorflow;

class Kernel : public tf::OpKernel {
 public:
  explicit Kernel(tf::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, Guarded(type_string(), [&] {
                     node_.emplace(def());
                     return absl::OkStatus();
                   }));
  }

  void Compute(tf::OpKernelContext* context) final {
    OP_REQUIRES_OK(context, Guarded(type_string(), [&] { return AllocateAndRun(context); }));
  }

 protected:
  virtual absl::Status Allocate(tf::OpKernelContext* context, int index,
                                const tf::TensorShape& shape, int64_t /*bytes*/) {
    tf::Tensor* output;
    return context->allocate_output(index, shape, &output);
  }

 private:
  virtual void Run(tf::OpKernelContext* context, const Op& op, const Operands& inputs,
                   const Operands& results) = 0;

  absl::Status AllocateAndRun(tf::OpKernelContext* context) {
    Operands inputs = node_->inputs;
    for (int i = 0; i < context->num_inputs(); ++i) {
      const auto sizes = context->input(i).shape().dim_sizes();
      inputs.tensors[i].shape.sizes.assign(sizes.begin(), sizes.end());
      inputs.tensors[i].data = context->input(i).data();
    }
    Operands results = node_->Plan(inputs);
    int index = 0;
    for (Tensor& result : results.tensors) {
      tf::TensorShape shape;
      TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(result.shape.sizes, &shape));
      TF_RETURN_IF_ERROR(Allocate(context, index, shape, result.bytes()));
      result.data = context->mutable_output(index++)->data();
    }
    Run(context, node_->op, inputs, results);
    return absl::OkStatus();
  }

  std::optional<Node> node_;
};

class CpuKernel : public Kernel {
 public:
  using Kernel::Kernel;

 private:
  absl::Status Allocate(tf::OpKernelContext* context, int index, const tf::TensorShape& shape,
                        int64_t bytes) override {
    // A result that is bound for a GPU needs TensorFlow's pinned memory.
    if (!cpu::Buffer::IsKept(bytes) || context->output_alloc_attr(index).gpu_compatible()) {
      return Kernel::Allocate(context, index, shape, bytes);
    }
    context->set_output(index, KeptResult::Allocate(output_type(index), shape, bytes));
    return absl::OkStatus();
  }

  void Run(tf::OpKernelContext* context, const Op& op, const Operands& inputs,
           const Operands& results) override {
    const auto* pool = context->device()->tensorflow_cpu_worker_threads();
    cpu::Run(op, inputs, results, {pool->num_threads, [pool](std::function<void()> work) {
                                     pool->workers->Schedule(std::move(work));
                                   }});
  }
};

[[maybe_unused]] const bool kOnCpu =
    RegisterForEveryOp<CpuKernel>(tf::DEVICE_CPU, "RoiopsCpuKernel");

#ifdef TF_ROIOPS_CUDA
class GpuKernel : public Kernel {
 public:
  using Kernel::Kernel;

 private:
  void Run(tf::OpKernelContext* context, const Op& op, const Operands& inputs,
           const Operands& results) override {
    // Scratch is freed as soon as the launches are queued. That is safe, because the allocator
    // hands memory only to later work on the same stream.
    std::vector<tf::Tensor> scratch;
    const auto allocate = [&](int64_t bytes) {
      if (!context->allocate_temp(tf::DT_INT8, {bytes}, &scratch.emplace_back()).ok()) {
        throw std::bad_alloc();
      }
      return scratch.back().data();
    };
    void* stream = context->op_device_context()->stream()->platform_specific_handle().stream;
    cuda::Run(
        op, inputs, results,
        {stream, allocate, tf::tensor_float_32_execution_enabled(), tf::OpDeterminismRequired()});
  }
};

[[maybe_unused]] const bool kOnGpu =
    RegisterForEveryOp<GpuKernel>(tf::DEVICE_GPU, "RoiopsGpuKernel");
#endif

}  // namespace
}  // namespace tf_roiops
