// Writes large blocks of memory cheaply.
#pragma once

#include "cc/cpu/buffer.h"
#include "cc/cpu/simd/microkernel.h"
#include "cc/cpu/thread_pool.h"

namespace tf_roiops::cpu {

// Maps the pages of a large buffer that is about to be overwritten, as huge pages where Linux has
// them. A fault for every 4 kB would cost more than the arithmetic of most ops.
void PrepareToWrite(void* data, int64_t bytes, const ThreadPool& pool);

// Streaming stores pay when a tensor will not stay in cache and is written in whole cache lines.
inline bool IsWorthStreaming(const void* data, int64_t bytes, int64_t bytes_per_run) {
  return bytes >= 8 << 20 && (reinterpret_cast<intptr_t>(data) | bytes_per_run) % kCacheLine == 0;
}

// Rounds a row's length up to an odd number of the widest vectors, which are cache lines of
// float32. Rows that lie so far apart fall into different cache sets.
inline int64_t OddStride(int64_t length) {
  return (CeilDiv(length, kWidestVector) | 1) * kWidestVector;
}

// Clears part of a tensor that is `tensor_bytes` long, past the cache if the tensor is large.
void ClearPart(void* data, int64_t bytes, int64_t tensor_bytes);
void FillWithZeros(void* data, int64_t bytes, const ThreadPool& pool);
void FillWithNan(void* data, DType dtype, int64_t count);

}  // namespace tf_roiops::cpu
