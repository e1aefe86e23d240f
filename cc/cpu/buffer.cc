#include "cc/cpu/buffer.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#include "cc/core/scalar.h"

namespace tf_roiops::cpu {
namespace {

struct Mapping {
  void* start;
  int64_t bytes;
};

// Whole huge pages. The start is null if there is no room.
Mapping Map(int64_t bytes) {
  void* wide =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (wide == MAP_FAILED) return {};
  const int64_t lead = -reinterpret_cast<intptr_t>(wide) & (kHugePage - 1);
  char* start = static_cast<char*>(wide) + lead;
  if (lead) munmap(wide, lead);
  munmap(start + bytes, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return {start, bytes};
}

class FreedMappings {
 public:
  FreedMappings() { kept_.reserve(256); }

  int64_t limit = 0;

  // The smallest that holds `bytes` and wastes under a third of itself, and of those the latest.
  Mapping Take(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    auto best = kept_.end();
    for (auto it = kept_.begin(); it != kept_.end(); ++it) {
      const int64_t most = best == kept_.end() ? bytes + bytes / 2 : best->bytes;
      if (it->bytes >= bytes && it->bytes <= most) best = it;
    }
    if (best == kept_.end()) return {};
    const Mapping taken = *best;
    kept_.erase(best);
    total_ -= taken.bytes;
    return taken;
  }

  // Called by destructors, so it must not allocate.
  void Keep(Mapping mapping) {
    madvise(mapping.start, mapping.bytes, MADV_FREE);
    if (!Add(mapping)) munmap(mapping.start, mapping.bytes);
    UnmapDownTo(limit);
  }

  // The oldest go first. Unmapping is slow, so it happens outside the lock.
  void UnmapDownTo(int64_t bytes) {
    while (true) {
      std::unique_lock lock(mutex_);
      if (total_ <= bytes) return;
      const Mapping oldest = kept_.front();
      kept_.erase(kept_.begin());
      total_ -= oldest.bytes;
      lock.unlock();
      munmap(oldest.start, oldest.bytes);
    }
  }

  std::mutex& mutex() { return mutex_; }

 private:
  bool Add(Mapping mapping) {
    const std::lock_guard lock(mutex_);
    if (kept_.size() == kept_.capacity()) return false;
    kept_.push_back(mapping);
    total_ += mapping.bytes;
    return true;
  }

  std::mutex mutex_;
  std::vector<Mapping> kept_;
  int64_t total_ = 0;
};

// Never destroyed, as tensors may outlive static objects.
FreedMappings& Freed() {
  static FreedMappings& freed = *new FreedMappings;
  return freed;
}

// A child must not inherit the lock from a thread that it does not have. The first use is here too,
// so that none inherits Freed() half made.
[[maybe_unused]] const int kSafeAcrossFork = [] {
  Freed();
  const auto unlock = [] { Freed().mutex().unlock(); };
  return pthread_atfork([] { Freed().mutex().lock(); }, unlock, unlock);
}();

}  // namespace

bool Buffer::IsKept(int64_t bytes) {
  // Rounding up to whole huge pages would waste much of a smaller one, and malloc reuses those.
  return bytes >= 4 * kHugePage && bytes <= Freed().limit / kHugePage * kHugePage;
}

Buffer::Buffer(int64_t bytes) {
  if (IsKept(bytes)) {
    Mapping mapping = Freed().Take(RoundUp(bytes, kHugePage));
    if (!mapping.start) mapping = Map(RoundUp(bytes, kHugePage));
    start_ = mapping.start;
    mapped_bytes_ = mapping.bytes;
  }
  if (start_) return;
  // glibc's own aligned allocation cannot reuse a freed block of the same size, so with it the heap
  // would grow, and fault, for many calls.
  if ((start_ = std::malloc(bytes + kCacheLine))) return;
  Freed().UnmapDownTo(0);
  if (!(start_ = std::malloc(bytes + kCacheLine))) throw std::bad_alloc();
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(start_, other.start_);
  std::swap(mapped_bytes_, other.mapped_bytes_);
  return *this;
}

Buffer::~Buffer() { mapped_bytes_ ? Freed().Keep({start_, mapped_bytes_}) : std::free(start_); }

void* Buffer::data() const {
  return reinterpret_cast<void*>(RoundUp(reinterpret_cast<intptr_t>(start_), kCacheLine));
}

void KeepFreedBytes(int64_t bytes) { Freed().limit = bytes; }

}  // namespace tf_roiops::cpu
