// Takes the place of a sanitizer's runtime, for kernels that GCC has compiled with
// -fsanitize=thread and -fsanitize-coverage=trace-pc. Those call it on every access to memory and
// in every block.
#include <algorithm>
#include <vector>

#include "cc/testing/traffic.h"

namespace tf_roiops::testing {
namespace {

constexpr int kSector = 32;

struct Region {
  uintptr_t start, end;
  // The last warp to touch each sector.
  std::vector<uint32_t> warps;
};

// In order, and all below the stack, where a thread's registers and arguments are.
std::vector<Region> regions;

void Touch(const void* pointer, uintptr_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  if (regions.empty() || address >= regions.back().end) return;
  Region& region = *std::partition_point(regions.begin(), regions.end(),
                                         [=](const Region& other) { return other.end <= address; });
  if (address < region.start) return;
  const uintptr_t at = address - region.start;
  for (uintptr_t sector = at / kSector; sector * kSector < at + bytes; ++sector) {
    traffic.sectors += region.warps[sector] != current_warp;
    region.warps[sector] = current_warp;
  }
}

}  // namespace

void WatchMemory(const void* start, int64_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(start);
  regions.push_back({address, address + bytes, std::vector<uint32_t>(bytes / kSector + 1)});
  std::sort(regions.begin(), regions.end(), [](auto& a, auto& b) { return a.start < b.start; });
}

void ForgetMemory() { regions.clear(); }

#define TF_ROIOPS_COUNT_ACCESSES(bytes)                             \
  void __tsan_read##bytes(void* address) { Touch(address, bytes); } \
  void __tsan_write##bytes(void* address) { Touch(address, bytes); }

extern "C" {
TF_ROIOPS_COUNT_ACCESSES(1)
TF_ROIOPS_COUNT_ACCESSES(2)
TF_ROIOPS_COUNT_ACCESSES(4)
TF_ROIOPS_COUNT_ACCESSES(8)
TF_ROIOPS_COUNT_ACCESSES(16)
void __tsan_read_range(void* address, uintptr_t bytes) { Touch(address, bytes); }
void __tsan_write_range(void* address, uintptr_t bytes) { Touch(address, bytes); }
void __tsan_init() {}
void __tsan_vptr_update(void*, void*) {}
int8_t __tsan_atomic8_load(const int8_t* address, int) { return *address; }
int32_t __tsan_atomic32_fetch_add(int32_t* address, int32_t amount, int) {
  Touch(address, sizeof amount);
  return __atomic_fetch_add(address, amount, __ATOMIC_RELAXED);
}
void __sanitizer_cov_trace_pc() { ++current_steps; }
}

}  // namespace tf_roiops::testing
