#include "cc/testing/interface.h"

#include <algorithm>

#include "cc/testing/translate.h"

#ifdef TF_ROIOPS_CUDA
#include "cc/cuda/run.h"
#endif

using namespace tf_roiops;

RoiopsStatus roiops_plan(RoiopsCall* call) {
  call->result_count = 0;
  return testing::Guarded(call, [&](const Op& op, const Operands& inputs, const Operands&) {
    for (const Tensor& tensor : op.Plan(inputs).tensors) {
      RoiopsTensor& result = call->results[call->result_count++] = {};
      tensor.name.copy(result.name, sizeof result.name - 1);
      result.dtype = static_cast<int32_t>(tensor.dtype);
      result.rank = tensor.shape.rank();
      std::copy_n(tensor.shape.sizes.begin(), result.rank, result.sizes);
    }
  });
}

#ifdef TF_ROIOPS_CUDA
RoiopsStatus roiops_run_cuda(RoiopsCall* call, void* stream, void* (*allocate)(int64_t),
                             int32_t tf32, int32_t deterministic, int64_t chunk_bytes) {
  const auto allocate_or_throw = [=](int64_t bytes) {
    if (void* data = allocate(bytes)) return data;
    throw std::bad_alloc();
  };
  cuda::Device device{stream, allocate_or_throw, tf32 != 0, deterministic != 0};
  if (chunk_bytes) device.chunk_bytes = chunk_bytes;
  return testing::Guarded(call, [&](const Op& op, const Operands& inputs, const Operands& results) {
    cuda::Run(op, inputs, results, device);
  });
}
#else
RoiopsStatus roiops_run_cuda(RoiopsCall* call, void*, void* (*)(int64_t), int32_t, int32_t,
                             int64_t) {
  std::snprintf(call->error, sizeof call->error, "this build has no CUDA kernels");
  return kRoiopsFailed;
}
#endif
