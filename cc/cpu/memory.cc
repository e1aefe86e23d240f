#include "cc/cpu/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/simd/transpose.h"

namespace tf_roiops::cpu {

void PrepareToWrite([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes,
                    [[maybe_unused]] const ThreadPool& pool) {
#ifdef MADV_HUGEPAGE
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack.
  if (bytes < 2 * kHugePage) return;
  const int64_t page = sysconf(_SC_PAGESIZE), address = reinterpret_cast<intptr_t>(data);
  const int64_t begin = RoundUp(address, page), end = (address + bytes) / page * page;
  const auto at = [](int64_t place) { return reinterpret_cast<void*>(place); };
  // If the last page is mapped, the block has been used before, and there is nothing to do.
  unsigned char mapped = 0;
  if (mincore(at(end - page), page, &mapped) == 0 && (mapped & 1)) return;
  // Both calls are hints: where they fail, the pages arrive as they are written.
  madvise(at(begin), end - begin, MADV_HUGEPAGE);
  const int64_t first = begin / kHugePage * kHugePage;
  const int64_t pieces = CeilDiv(end - first, kHugePage);
  pool.ParallelFor(pieces, [&](int64_t task, int) {
    // The two ragged ends are made of small pages and take longest, so they start first.
    const int64_t piece = first + (task + pieces - 1) % pieces * kHugePage;
    const int64_t from = Max(piece, begin);
    madvise(at(from), Min(piece + kHugePage, end) - from, kPopulateWrite);
  });
#endif
}

void ClearPart(void* data, int64_t bytes, int64_t tensor_bytes) {
  constexpr int64_t kPiece = 4096;
  alignas(kCacheLine) static const char kZeros[kPiece] = {};
  if (bytes < kPiece / 4 || !IsWorthStreaming(nullptr, tensor_bytes, 0)) {
    std::memset(data, 0, bytes);
    return;
  }
  const auto stream = ActiveMicrokernels<TransposeKernels<float>>(DType::kFloat32).stream;
  for (char *next = static_cast<char*>(data), *end = next + bytes; next < end;) {
    // Pieces end on whole cache lines.
    const int64_t size =
        Min<int64_t>(kPiece - reinterpret_cast<intptr_t>(next) % kCacheLine, end - next);
    stream(kZeros, next, size);
    next += size;
  }
}

void FillWithZeros(void* data, int64_t bytes, const ThreadPool& pool) {
  pool.For(bytes).ParallelRuns(bytes, [&](int64_t begin, int64_t end, int) {
    ClearPart(static_cast<char*>(data) + begin, end - begin, bytes);
  });
}

void FillWithNan(void* data, DType dtype, int64_t count) {
  if (dtype == DType::kFloat64) {
    std::fill_n(static_cast<double*>(data), count, NAN);
  } else if (dtype == DType::kFloat32) {
    std::fill_n(static_cast<float*>(data), count, NAN);
  } else {
    std::fill_n(static_cast<uint16_t*>(data), count, 0x7fc0);  // NaN in both 16-bit types.
  }
}

}  // namespace tf_roiops::cpu
