// Replaces the allocation functions that the kernels and libstdc++ call with counting ones.
#include "cc/testing/heap_meter.h"

#include <malloc.h>

#include <atomic>
#include <cerrno>

extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void* block);
}

namespace {

std::atomic<int64_t> level, peak;

void* Counted(void* block) {
  const int64_t now = level += malloc_usable_size(block);
  for (int64_t seen = peak; seen < now && !peak.compare_exchange_weak(seen, now);) continue;
  return block;
}

}  // namespace

int64_t tf_roiops::testing::RestartHeapMeter() {
  level = 0;
  return peak.exchange(0);
}

extern "C" {
void* malloc(size_t bytes) noexcept { return Counted(__libc_malloc(bytes)); }
void* calloc(size_t count, size_t bytes) noexcept { return Counted(__libc_calloc(count, bytes)); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return Counted(__libc_memalign(alignment, bytes));
}
int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  return (*block = aligned_alloc(alignment, bytes)) ? 0 : ENOMEM;
}
void free(void* block) noexcept {
  level -= malloc_usable_size(block);
  __libc_free(block);
}
}
