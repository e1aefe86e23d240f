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

// Maps `bytes`, a whole number of huge pages, at a huge page's boundary. The start is null on
// failure.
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

  // Takes the smallest mapping that holds `bytes` and is at most half as large again. Among equals
  // it takes the one that was freed last.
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

// After a fork, the child must not find the lock held by a thread that it does not have. Freed() is
// also called here first, so that no child inherits it half constructed.
[[maybe_unused]] const int kSafeAcrossFork = [] {
  Freed();
  const auto unlock = [] { Freed().mutex().unlock(); };
  return pthread_atfork([] { Freed().mutex().lock(); }, unlock, unlock);
}();

}  // namespace

bool Buffer::IsKept(int64_t bytes) {
  // A smaller block would waste too much when rounded up to huge pages, and malloc reuses those
  // anyway.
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
  // Aligns by hand. glibc's aligned allocation cannot reuse a freed block of the same size, so the
  // heap would grow, and take page faults, for many calls.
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
