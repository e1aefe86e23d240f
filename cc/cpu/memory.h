// Scratch buffers, and making fresh memory cheap to write.
#pragma once

#include "cc/cpu/buffer.h"
#include "cc/cpu/host.h"

namespace tf_roiops::cpu {

// Maps the pages of a large buffer that is about to be overwritten, as huge pages where Linux has
// them. A fault for every 4 kB would cost more than the arithmetic of most ops.
void PrepareToWrite(void* data, int64_t bytes, const Host& host);

// Streaming stores pay when a tensor will not stay in cache and is written in whole cache lines.
inline bool IsWorthStreaming(const void* data, int64_t bytes, int64_t bytes_per_run) {
  return bytes >= 8 << 20 && (reinterpret_cast<intptr_t>(data) | bytes_per_run) % kCacheLine == 0;
}

void FillWithZeros(void* data, int64_t bytes, const Host& host);
void FillWithNan(void* data, DType dtype, int64_t count);

// Uninitialised and aligned to a cache line.
template <class T>
class Scratch {
 public:
  // Keeps the contents only if it need not grow.
  T* Reserve(int64_t count) {
    if (count > capacity_) {
      buffer_ = {};
      capacity_ = 0;
      buffer_ = Buffer(count * sizeof(T));
      data_ = static_cast<T*>(buffer_.data());
      capacity_ = count;
    }
    return data();
  }
  T* data() const { return data_; }

 private:
  Buffer buffer_;
  T* data_ = nullptr;
  int64_t capacity_ = 0;
};

}  // namespace tf_roiops::cpu
