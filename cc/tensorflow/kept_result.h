// Gives a large result on the CPU memory that is kept for the next call. See cc/cpu/buffer.h.
#pragma once

#include <algorithm>

#include "cc/cpu/buffer.h"
#include "tensorflow/core/framework/allocation_description.pb.h"
#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/util/env_var.h"

namespace tf_roiops {

class KeptResult : public tensorflow::TensorBuffer {
 public:
  // Call once, as the library loads.
  static void ReadLimit() {
    constexpr int64_t kDefault = 256;
    int64_t megabytes;
    const auto read = tensorflow::ReadInt64FromEnvVar("TF_ROIOPS_KEEP_MB", kDefault, &megabytes);
    if (!read.ok()) LOG(WARNING) << read.message();
    cpu::KeepFreedBytes(std::clamp<int64_t>(read.ok() ? megabytes : kDefault, 0, 1 << 30) << 20);
  }

  static tensorflow::Tensor Allocate(tensorflow::DataType dtype,
                                     const tensorflow::TensorShape& shape, int64_t bytes) {
    using Owner = tensorflow::core::RefCountPtr<tensorflow::TensorBuffer>;
    return {dtype, shape, Owner(new KeptResult(cpu::Buffer(bytes), bytes))};
  }

  size_t size() const override { return bytes_; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tensorflow::AllocationDescription* description) const override {
    description->set_requested_bytes(bytes_);
  }

 private:
  KeptResult(cpu::Buffer buffer, int64_t bytes)
      : TensorBuffer(buffer.data()), buffer_(std::move(buffer)), bytes_(bytes) {}

  cpu::Buffer buffer_;
  int64_t bytes_;
};

}  // namespace tf_roiops
