#include "cc/cpu/simd/matrix.h"

#include "cc/cpu/simd/partial.h"

namespace tf_roiops::cpu {
namespace {

// The sums, a row of b and an element of a fill the registers.
#if defined(TF_ROIOPS_NEON)
constexpr int kSums = 24, kPanelVectors = 2;
#else
constexpr int kSums = kVectorBytes == 64 ? 24 : 12, kPanelVectors = kVectorBytes == 64 ? 4 : 2;
#endif

// What an element of a and b is.
struct Numbers {
  template <class P>
  static TF_ROIOPS_INLINE Vector<P> AddProducts(const P* a, Vector<P> b, Vector<P> sum) {
    return MulAdd(Broadcast(*a), b, sum);
  }
};
struct Pairs {
  static TF_ROIOPS_INLINE Floats AddProducts(const float* a, Floats b, Floats sum) {
    const Words pairs = Words{} + LoadBits<uint32_t>(a);
#if defined(TF_ROIOPS_AVX512)
    // The intrinsic would need flags that let the compiler use the extension anywhere.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(pairs), "v"(b));
    return sum;
#else
    return MulAdd(Floats(pairs << 16), Floats(Words(b) << 16),
                  MulAdd(Floats(pairs & 0xffff0000), Floats(Words(b) & 0xffff0000), sum));
#endif
  }
};

// R rows by V vectors, of which `columns` are stored.
template <class Elements, int R, int V, class P>
__attribute__((noinline)) void MultiplyBlock(const MatrixProduct<P>& product, const P* a,
                                             const P* b, P* c, int columns) {
  const int64_t a_row = product.a_row, a_depth = product.a_depth, b_depth = product.b_depth;
  const int64_t c_row = product.c_row;
  Vector<P> sums[R][V] = {};
  TF_ROIOPS_UNROLL
  for (int r = 0; r < R; ++r) __builtin_prefetch(c + r * c_row, 1);
  for (int segment = 0; segment < product.segments; ++segment) {
    const P* left = a + segment * product.a_segment;
    const P* right = b + segment * product.b_segment;
    _Pragma("GCC unroll 2") for (int k = product.depth; k > 0; --k) {
      Vector<P> panel[V];
      TF_ROIOPS_UNROLL
      for (int v = 0; v < V; ++v) panel[v] = Load(right + v * kLanes<P>);
      TF_ROIOPS_UNROLL
      for (int r = 0; r < R; ++r) {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < V; ++v)
          sums[r][v] = Elements::AddProducts(left + r * a_row, panel[v], sums[r][v]);
      }
      left += a_depth;
      right += b_depth;
    }
  }
  const bool accumulate = product.accumulate;
  TF_ROIOPS_UNROLL
  for (int r = 0; r < R; ++r) {
    TF_ROIOPS_UNROLL
    for (int v = 0; v < V; ++v) {
      P* to = c + r * c_row + v * kLanes<P>;
      const Vector<P> sum = accumulate ? Load(to) + sums[r][v] : sums[r][v];
      v < V - 1 ? Store(to, sum) : StoreFirst(to, sum, columns - v * kLanes<P>);
    }
  }
}

template <class Elements, int R, int V, class P>
void MultiplyPanel(const MatrixProduct<P>& product, int row, const P* b, P* c, int columns) {
  for (; row + R <= product.rows; row += R) {
    MultiplyBlock<Elements, R, V>(product, product.a + row * product.a_row, b,
                                  c + row * product.c_row, columns);
  }
  if constexpr (R > 1) MultiplyPanel<Elements, (R > 4 ? 4 : R / 2), V>(product, row, b, c, columns);
}

template <class Elements, int V, class P>
void MultiplyColumns(const MatrixProduct<P>& product, const P* b, P* c, int columns) {
  if constexpr (V > 1) {
    if (columns <= (V - 1) * kLanes<P>)
      return MultiplyColumns<Elements, V - 1>(product, b, c, columns);
  }
  MultiplyPanel<Elements, kSums / (V > 2 ? 4 : 2), V>(product, 0, b, c, columns);
}

// A panel of b stays in cache while the rows of a pass by.
template <class Elements, class P>
void Multiply(const MatrixProduct<P>& product) {
  const P* b = product.b;
  for (int first = 0; first < product.columns;
       first += kPanelVectors * kLanes<P>, b += product.b_panel) {
    MultiplyColumns<Elements, kPanelVectors>(product, b, product.c + first,
                                             product.columns - first);
  }
}

[[maybe_unused]] void PairRuns(Source from, float* to, Runs runs) {
  const BFloat16* end = static_cast<const BFloat16*>(from.end);
  for (int64_t run = 0; run < runs.count; run += 2, to += runs.to_stride) {
    const BFloat16* first = static_cast<const BFloat16*>(from.data) + run * runs.from_stride;
    for (int64_t i = 0; i < runs.length; i += kLanes<float>) {
      Words pairs = Words(LoadBefore(first + i, end)) >> 16;
      if (run + 1 < runs.count) pairs |= Words(LoadBefore(first + runs.from_stride + i, end));
      StoreFirst(to + i, Floats(pairs), int(runs.length - i));
    }
  }
}

}  // namespace

template <class P>
template <InstructionSet>
MatrixKernels<P> MatrixKernels<P>::For(DType) {
  MatrixKernels<P> kernels{kPanelVectors * kLanes<P>, Multiply<Numbers, P>};
  if constexpr (kLanes<P> == 16) {
    kernels.multiply_pairs = Multiply<Pairs, P>;
    kernels.pair_runs = PairRuns;
  }
  return kernels;
}
TF_ROIOPS_INSTANTIATE(MatrixKernels);

}  // namespace tf_roiops::cpu
