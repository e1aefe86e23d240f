#include "cc/boxes/cuda/repack.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::boxes::cuda {
namespace {

// Transposes each pixel's matrix of channels and cells. A thread owns a run of one row of it. So it
// reads in order from the cache, and neighbouring threads write neighbouring elements.
template <class From, class To>
struct TransposeKernel {
  static constexpr int kRunLength = 64;
  const From* from;
  To* to;
  int rows, columns;

  TF_ROIOPS_DEVICE void operator()(int64_t pixel) const {
    const int row = TakeDigit(pixel, rows);
    const int first = TakeDigit(pixel, (columns + kRunLength - 1) / kRunLength) * kRunLength;
    const int64_t start = pixel * rows * columns;
    for (int column = first; column < Min(first + kRunLength, columns); ++column) {
      Narrow(Widen(from[start + row * columns + column]), to[start + column * rows + row]);
    }
  }
};

template <class From, class To>
void Transpose(const BoxCall& call, const void* from, int rows, int columns, void* to) {
  const TransposeKernel<From, To> kernel{static_cast<const From*>(from), static_cast<To*>(to), rows,
                                         columns};
  const int64_t all_rows = call.problem.ImageStart(0, call.problem.images) / columns;
  Launch(call.device, all_rows * CeilDiv(columns, kernel.kRunLength), kernel);
}

}  // namespace

bool IsWorthRepacking(const BoxCall& call) {
  const BoxProblem& problem = call.problem;
  const int64_t elements = problem.ImageStart(0, problem.images);
  // Without the copy, each output reads about 8 sectors. The copy moves one for every 4 elements.
  return problem.cell_count() > 1 && problem.class_channels() >= 4 && elements > 0 &&
         problem.map_dtype == problem.dtype &&
         16 * problem.BinStart(problem.padded_count, 0, 0) >= elements &&
         elements * SizeOf(PrecisionFor(problem.dtype)) <= call.device.chunk_bytes;
}

BoxCall WithBestLayout(const BoxCall& call) {
  if (!IsWorthRepacking(call)) return call;
  const BoxProblem& problem = call.problem;
  BoxCall repacked = call;
  repacked.repacked = true;
  WithElement(problem.dtype, [&](auto element) {
    using T = decltype(element);
    T* copy = call.device.Scratch<T>(problem.ImageStart(0, problem.images));
    Transpose<T, T>(call, problem.maps[0].features, problem.channels, problem.cell_count(), copy);
    repacked.problem.maps[0].features = copy;
  });
  return repacked;
}

void Unpack(const BoxCall& call, const void* sums, void* gradient) {
  WithElement(call.problem.dtype, [&](auto element) {
    using T = decltype(element);
    Transpose<PrecisionOf<T>, T>(call, sums, call.problem.cell_count(), call.problem.channels,
                                 gradient);
  });
}

}  // namespace tf_roiops::boxes::cuda
