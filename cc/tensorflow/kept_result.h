// Gives a large result on the CPU memory that is kept for the next call. See cc/cpu/buffer.h.
#pragma once

#include "cc/cpu/buffer.h"
#include "tensorflow/core/framework/allocation_description.pb.h"
#include "tensorflow/core/framework/tensor.h"

namespace tf_roiops {

class KeptResult : public tensorflow::TensorBuffer {
 public:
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
