// Stands in for the card and for cuBLAS when cc/cuda is compiled as plain C++.
#include <algorithm>
#include <numeric>
#include <random>

#include "cc/cuda/gemm.h"
#include "cc/cuda/launch.h"
#include "cc/testing/elements.h"
#include "cc/testing/thread_order.h"

namespace tf_roiops::cuda {
namespace {

using testing::thread_order;
using testing::ThreadOrder;

// What cuBLAS would refuse, and the loops below would not notice.
void CheckArguments(const Gemm& gemm) {
  const auto fits = [](const Matrices& matrices, int rows, int columns) {
    return matrices.row_stride >= Max(matrices.transposed ? rows : columns, 1);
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
  for (const int64_t thread : order) kernel(thread);
}

void Multiply(const Gemm& gemm, const Device&) {
  CheckArguments(gemm);
  if (thread_order == ThreadOrder::kNone) return;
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
