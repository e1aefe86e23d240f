// Products of matrices too thin for cuBLAS to do well.
#include "cc/cuda/gemm.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::cuda {
namespace {

// Rows that share each read of b.
constexpr int kRows = 8;

TF_ROIOPS_INLINE int64_t RowTiles(const Gemm& gemm) { return CeilDiv(gemm.rows, int{kRows}); }

int64_t Elements(const Gemm& gemm) { return int64_t{gemm.batch} * gemm.rows * gemm.columns; }

// A small result with a long depth would leave most of a GPU idle, so the depth is split among
// threads. Returns the number of splits, or 0 for a product that is left to cuBLAS or not split.
int Splits(const Gemm& gemm) {
  if (gemm.batch == 1 || gemm.columns > kThinColumns) return 0;
  constexpr int64_t kMostThreads = 1 << 20;
  return Clamp<int64_t>(kMostThreads / Elements(gemm), 1,
                        Min<int64_t>(CeilDiv(gemm.depth, 32), 256));
}

template <class T>
struct ThinProduct {
  using P = PrecisionOf<T>;
  Gemm gemm;
  int splits;

  struct Place {
    int batch, row, column;
  };
  // Neighbouring threads take neighbouring elements of c.
  TF_ROIOPS_DEVICE Place TakePlace(int64_t& number) const {
    const bool interleaved = gemm.c.inner_stride != 1;
    const int first = TakeDigit(number, interleaved ? gemm.batch : gemm.columns);
    const int second = TakeDigit(number, interleaved ? gemm.columns : gemm.batch);
    const int row = TakeDigit(number, gemm.rows);
    return interleaved ? Place{first, row, second} : Place{second, row, first};
  }

  TF_ROIOPS_DEVICE void Write(Place place, P sum) const {
    void* c = const_cast<void*>(gemm.c.data);
    const int64_t at = gemm.c.Offset(place.batch, place.row, place.column);
    if (gemm.output_type == gemm.input_type) {
      T& element = static_cast<T*>(c)[at];
      return Narrow(gemm.accumulate ? Widen(element) + sum : sum, element);
    }
    P& element = static_cast<P*>(c)[at];
    element = gemm.accumulate ? element + sum : sum;
  }
};

// A thread owns kRows elements of one column of c, over one split of the depth.
template <class T>
struct ThinProductKernel : ThinProduct<T> {
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const Gemm& product = this->gemm;
    const int64_t width = int64_t{product.batch} * product.columns, tiles = RowTiles(product);
    const int64_t split = thread / width / tiles;
    const int64_t first = thread / width % tiles * kRows * width + thread % width;
    int64_t number = first;
    auto place = this->TakePlace(number);
    const int rows = Min(product.rows - place.row, int{kRows});
    const T *a = static_cast<const T*>(product.a.data), *b = static_cast<const T*>(product.b.data);
    const int length = (product.depth - 1) / this->splits + 1;
    const int64_t end = Min<int64_t>((split + 1) * length, product.depth);
    PrecisionOf<T> sums[kRows] = {};
    for (int64_t k = split * length; k < end; ++k) {
      const auto shared = Widen(b[product.b.Offset(place.batch, k, place.column)]);
      for (int row = 0; row < kRows; ++row) {
        if (row >= rows) continue;
        const auto own = Widen(a[product.a.Offset(place.batch, place.row + row, k)]);
        sums[row] = std::fma(own, shared, sums[row]);
      }
    }
    auto* partials = static_cast<PrecisionOf<T>*>(product.partial_sums);
    for (int row = 0; row < kRows; ++row, ++place.row) {
      if (row >= rows) continue;
      if (this->splits == 1) {
        this->Write(place, sums[row]);
      } else {
        partials[(split * product.rows + row) * width + first] = sums[row];
      }
    }
  }
};

template <class T>
struct AddSplitsKernel : ThinProduct<T> {
  int64_t elements;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const auto* partials = static_cast<const PrecisionOf<T>*>(this->gemm.partial_sums) + thread;
    PrecisionOf<T> sum = 0;
    for (int split = 0; split < this->splits; ++split) sum += partials[split * elements];
    this->Write(this->TakePlace(thread), sum);
  }
};

}  // namespace

int64_t PartialSumBytes(const Gemm& gemm) {
  return Splits(gemm) * Elements(gemm) * SizeOf(PrecisionFor(gemm.input_type));
}

void MultiplyGroups(const Gemm& gemm, const Device& device) {
  const bool strided = gemm.a.inner_stride != 1 || gemm.c.inner_stride != 1;
  if (!strided && !gemm.partial_sums && int64_t{gemm.columns} * gemm.depth > 64) {
    return Multiply(gemm, device);
  }
  WithElement(gemm.input_type, [&](auto element) {
    using T = decltype(element);
    const ThinProduct<T> product{gemm, gemm.partial_sums ? Splits(gemm) : 1};
    Launch(device, RowTiles(gemm) * gemm.batch * gemm.columns * product.splits,
           ThinProductKernel<T>{product});
    if (product.splits == 1) return;
    Launch(device, Elements(gemm), AddSplitsKernel<T>{product, Elements(gemm)});
  });
}

}  // namespace tf_roiops::cuda
