// What an adapter lends to the CUDA kernels. Needs no CUDA header.
#pragma once

#include <functional>

#include "cc/core/scalar.h"

namespace tf_roiops::cuda {

struct Device {
  // A cudaStream_t of the current device. Nothing waits for it.
  void* stream;
  // Gives memory, aligned to 16 bytes, that lasts until the stream has run the call; or throws.
  std::function<void*(int64_t bytes)> allocate;
  // Whether float32 matrix products may round their inputs to TensorFloat-32.
  bool tf32;
  // Whether results must be the same bits from run to run, which rules out atomic sums.
  bool deterministic;
  // Work that would need more scratch than about this is done in chunks.
  int64_t chunk_bytes = 128 << 20;

  template <class T>
  T* Scratch(int64_t count) const {
    return static_cast<T*>(allocate(Max<int64_t>(count, 1) * sizeof(T)));
  }
};

}  // namespace tf_roiops::cuda
