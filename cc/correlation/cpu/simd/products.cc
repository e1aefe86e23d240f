#include "cc/correlation/cpu/simd/products.h"

#include "cc/correlation/cpu/simd/in_register.h"
#include "cc/cpu/simd/load_store.h"

namespace tf_roiops::correlation::cpu {
namespace {

#if defined(TF_ROIOPS_NEON)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = kVectorBytes == 64 ? 32 : 16;
#endif

// The sums, a vector of each first row and one of the second fill the registers. Each step also
// takes an integer register, of which x86 can spare nine.
constexpr int MostSteps(int rows) {
  const int fitting = (kRegisters - 1 - rows) / rows;
  return fitting < 9 ? fitting : 9;
}

// R rows by S steps, from step `first` on.
template <int R, int S, class P>
__attribute__((noinline)) void MultiplyBlock(const RowProducts<P>& given, int first) {
  const RowProducts<P> p = given;
  const int partner = p.partner + first * p.dilation;
  const bool at_edge = partner < 0 || partner + (S - 1) * p.dilation + kLanes<P> > p.width;
  const P* firsts = p.firsts;
  const P* seconds = p.seconds + partner;
  intptr_t upcoming = p.upcoming;
  for (int group = 0; group < p.groups; ++group) {
    Vector<P> sums[R][S] = {};
    for (int channel = p.depth; channel > 0; --channel) {
      Vector<P> own[R];
      TF_ROIOPS_UNROLL
      for (int r = 0; r < R; ++r) own[r] = InRegister(Load(firsts + r * kLanes<P>));
      TF_ROIOPS_UNROLL
      for (int s = 0; s < S; ++s) {
        const Vector<P> other = InRegister(Load(seconds + int64_t{s} * p.dilation));
        TF_ROIOPS_UNROLL
        for (int r = 0; r < R; ++r) sums[r][s] = MulAdd(own[r], other, sums[r][s]);
      }
      firsts += kBandRows * kLanes<P>;
      seconds += p.second_stride;
      __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
      upcoming += kVectorBytes;
    }
    P* to = p.sums + group * p.group_stride + first * kLanes<P>;
    TF_ROIOPS_UNROLL
    for (int s = 0; s < S; ++s) {
      TF_ROIOPS_UNROLL
      for (int r = 0; r < R; ++r)
        Store(to + r * p.row_stride + s * kLanes<P>, sums[r][s] * p.scale);
    }
    // Lanes whose partners are off the map have summed whatever lay there.
    for (int s = 0; at_edge && s < S; ++s) {
      const int start = partner + s * p.dilation;
      const Mask<P> on_map =
          (LaneIndices<P>() >= P(-start)) & (LaneIndices<P>() < P(p.width - start));
      for (int r = 0; r < R; ++r) {
        P* vector = to + r * p.row_stride + s * kLanes<P>;
        Store(vector, on_map ? Load(vector) : Vector<P>{});
      }
    }
  }
}

template <int R, int S, class P>
void MultiplySteps(const RowProducts<P>& products, int first, int count) {
  if constexpr (S > 1) {
    if (count < S) return MultiplySteps<R, S - 1>(products, first, count);
  }
  MultiplyBlock<R, S>(products, first);
}

// The blocks are made even, since a small one has too few sums to keep the multipliers busy.
template <int R, class P>
void Multiply(const RowProducts<P>& products) {
  if constexpr (R > 1) {
    if (products.rows < R) return Multiply<R - 1>(products);
  }
  constexpr int kMost = MostSteps(R);
  for (int first = 0, blocks = CeilDiv(products.steps, kMost); blocks > 0; --blocks) {
    const int count = (products.steps - first) / blocks;
    MultiplySteps<R, kMost>(products, first, count);
    first += count;
  }
}

}  // namespace

template <class P>
template <InstructionSet>
ProductKernels<P> ProductKernels<P>::For(DType) {
  return {kLanes<P>, Multiply<kBandRows, P>};
}
TF_ROIOPS_INSTANTIATE(ProductKernels);

}  // namespace tf_roiops::correlation::cpu
