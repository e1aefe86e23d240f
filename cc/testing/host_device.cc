// Stands in for the card, cuBLAS and CUB when cc/cuda is compiled as plain C++.
#include <algorithm>
#include <numeric>
#include <random>

#include "cc/cuda/atomic_scatter.h"
#include "cc/cuda/gemm.h"
#include "cc/cuda/launch.h"
#include "cc/cuda/sort.h"
#include "cc/testing/elements.h"
#include "cc/testing/thread_order.h"
#include "cc/testing/traffic.h"

namespace tf_roiops::cuda {
namespace {

using namespace testing;

// What cuBLAS would refuse, and the loops below would not notice.
void CheckArguments(const Gemm& gemm) {
  const auto fits = [](const Matrices& matrices, int rows, int columns) {
    return matrices.inner_stride == 1 &&
           matrices.row_stride >= Max(matrices.transposed ? rows : columns, 1);
  };
  const bool types_fit =
      gemm.output_type == gemm.input_type || gemm.output_type == PrecisionFor(gemm.input_type);
  if (!types_fit || gemm.c.transposed || !fits(gemm.a, gemm.rows, gemm.depth) ||
      !fits(gemm.b, gemm.depth, gemm.columns) || !fits(gemm.c, gemm.rows, gemm.columns)) {
    throw std::logic_error("cuBLAS would refuse this product");
  }
}

// A dense copy with the depth varying fastest, so that each element is converted only once.
std::vector<double> Lines(const Gemm& gemm, const Matrices& matrices, int batch, int lines,
                          bool lines_are_rows) {
  std::vector<double> dense;
  dense.reserve(int64_t{lines} * gemm.depth);
  for (int line = 0; line < lines; ++line) {
    for (int k = 0; k < gemm.depth; ++k) {
      const int64_t at =
          lines_are_rows ? matrices.Offset(batch, line, k) : matrices.Offset(batch, k, line);
      dense.push_back(testing::Load(matrices.data, gemm.input_type, at));
    }
  }
  return dense;
}

// Reads only the dense copies. Instrumented, it would take most of a test's time.
#ifdef __clang__
__attribute__((no_sanitize("address", "undefined", "coverage")))
#endif
double Dot(const double* a, const double* b, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

}  // namespace

void LaunchOnHost(int64_t threads, const std::function<void(int64_t)>& kernel) {
  if (thread_order == ThreadOrder::kNone) return;
  std::vector<int64_t> order(threads);
  std::iota(order.begin(), order.end(), 0);
  if (thread_order == ThreadOrder::kReverse) std::reverse(order.begin(), order.end());
  if (thread_order == ThreadOrder::kShuffled) {
    std::shuffle(order.begin(), order.end(), std::minstd_rand(threads));
  }
  int64_t longest = 0;
  for (const int64_t thread : order) {
    current_warp += thread % kWarp == 0;
    current_steps = 0;
    kernel(thread);
    traffic.steps += current_steps;
    longest = Max(longest, current_steps);
  }
  traffic.launches += threads > 0;
  traffic.threads += threads;
  traffic.longest_thread = Max(traffic.longest_thread, longest);
  traffic.critical_steps += longest;
}

void CountAtomic() { ++traffic.atomics; }

// A size of its own, so that the sanitizers would see too little being allocated.
int64_t SortWorkspaceBytes(int count) { return int64_t{count} * sizeof(uint64_t); }

void SortPairs(const Device&, Pairs from, Pairs to, int count, int key_bits, void* workspace,
               int64_t) {
  if (thread_order == ThreadOrder::kNone) return;
  traffic.sorted += count;
  uint64_t* order = static_cast<uint64_t*>(workspace);
  for (int i = 0; i < count; ++i)
    order[i] = (from.keys[i] & ((uint64_t{1} << key_bits) - 1)) << 32 | i;
  std::sort(order, order + count);
  for (int i = 0; i < count; ++i) {
    to.keys[i] = from.keys[uint32_t(order[i])];
    to.values[i] = from.values[uint32_t(order[i])];
  }
}

void Multiply(const Gemm& gemm, const Device&) {
  CheckArguments(gemm);
  // As if cuBLAS read and wrote each matrix once. No count depends on the product's values.
  ++traffic.launches;
  traffic.sectors += gemm.batch *
                     (SizeOf(gemm.input_type) * (int64_t{gemm.rows} + gemm.columns) * gemm.depth +
                      SizeOf(gemm.output_type) * gemm.rows * gemm.columns) /
                     32;
  if (thread_order == ThreadOrder::kNone || WatchMemory) return;
  void* c = const_cast<void*>(gemm.c.data);
  for (int batch = 0; batch < gemm.batch; ++batch) {
    const std::vector<double> a = Lines(gemm, gemm.a, batch, gemm.rows, true);
    const std::vector<double> b = Lines(gemm, gemm.b, batch, gemm.columns, false);
    for (int64_t row = 0; row < gemm.rows; ++row) {
      for (int64_t column = 0; column < gemm.columns; ++column) {
        const int64_t at = gemm.c.Offset(batch, row, column);
        double sum = Dot(a.data() + row * gemm.depth, b.data() + column * gemm.depth, gemm.depth);
        if (gemm.accumulate) sum += testing::Load(c, gemm.output_type, at);
        testing::Store(c, gemm.output_type, at, sum);
      }
    }
  }
}

}  // namespace tf_roiops::cuda
