// The memory behind scratch buffers and large results.
//
// malloc returns a large block to Linux when it is freed, and Linux zeroes the next one page by
// page, which takes as long as most ops' own work. So a few freed blocks are kept for the next
// call. Their pages are marked as free, and Linux takes them back if memory runs short.
#pragma once

#include <cstdint>
#include <utility>

namespace tf_roiops::cpu {

constexpr int kCacheLine = 64;
constexpr int64_t kHugePage = 2 << 20;

// Uninitialised and aligned to a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t bytes);
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  // Whether a block of this size is kept when it is freed.
  static bool IsKept(int64_t bytes);

  void* data() const;

 private:
  void* start_ = nullptr;
  // 0 if the block is malloc's.
  int64_t mapped_bytes_ = 0;
};

// A Buffer of elements, which grows as needed.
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

// Sets how much freed memory may be kept, which is none to begin with. Call it before any op runs.
void KeepFreedBytes(int64_t bytes);

}  // namespace tf_roiops::cpu
