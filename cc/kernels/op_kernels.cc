// The OpKernels of every op: check, allocate, and call a back end.
#include <optional>

#include "cc/cpu/run.h"
#include "cc/ops/bridge.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/threadpool.h"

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

 private:
  virtual void Run(tf::OpKernelContext* context, const Op& op, const Operands& inputs,
                   const Operands& results) = 0;

  absl::Status AllocateAndRun(tf::OpKernelContext* context) {
    Operands inputs, results;
    for (int i = 0; i < context->num_inputs(); ++i) {
      const tf::Tensor& input = context->input(i);
      inputs.Add(node_->inputs[i].name,
                 {node_->inputs[i].dtype, ShapeOf(input.shape()), input.data()});
    }
    int index = 0;
    for (Result& result : node_->Plan(inputs)) {
      tf::TensorShape shape;
      tf::Tensor* output;
      TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(result.tensor.shape.sizes, &shape));
      TF_RETURN_IF_ERROR(context->allocate_output(index++, shape, &output));
      result.tensor.data = output->data();
      results.Add(result.name, std::move(result.tensor));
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
  void Run(tf::OpKernelContext* context, const Op& op, const Operands& inputs,
           const Operands& results) override {
    const auto* pool = context->device()->tensorflow_cpu_worker_threads();
    cpu::Run(op, inputs, results, {pool->num_threads, [pool](std::function<void()> work) {
                                     pool->workers->Schedule(std::move(work));
                                   }});
  }
};

template <class DeviceKernel>
bool RegisterAll(const char* device, const char* kernel_name) {
  for (const std::string& name : OpNames()) {
    tf::kernel_factory::OpKernelRegistrar(
        tf::register_kernel::Name(name.c_str()).Device(device).Build(), kernel_name,
        [](tf::OpKernelConstruction* context) -> tf::OpKernel* {
          return new DeviceKernel(context);
        });
  }
  return true;
}

[[maybe_unused]] const bool kOnCpu = RegisterAll<CpuKernel>(tf::DEVICE_CPU, "RoiopsCpuKernel");

}  // namespace
}  // namespace tf_roiops
