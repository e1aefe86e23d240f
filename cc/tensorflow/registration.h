// One kernel class serves every op, for every type.
#pragma once

#include "cc/core/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf_roiops {

template <class Kernel>
bool RegisterForEveryOp(const char* device, const char* kernel_name, int priority = 0) {
  for (const std::string& name : OpNames()) {
    tensorflow::kernel_factory::OpKernelRegistrar(
        tensorflow::register_kernel::Name(name.c_str()).Device(device).Priority(priority).Build(),
        kernel_name, [](tensorflow::OpKernelConstruction* context) -> tensorflow::OpKernel* {
          return new Kernel(context);
        });
  }
  return true;
}

}  // namespace tf_roiops
