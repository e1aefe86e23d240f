#include "cc/overlap/cpu/simd/search.h"

#include "cc/cpu/simd/reduce.h"

namespace tf_roiops::overlap::cpu {
namespace {

template <class P>
int ListScores(const P* scores, int count, P above, P up_to, int32_t* indices) {
  int found = 0;
  for (int first = 0; first < count; first += kLanes<P>) {
    const Vector<P> some = LoadBefore(scores + first, scores + count);
    uint32_t bits = NegativeLanes(~(some <= above) & (some <= up_to));
    if (count - first < kLanes<P>) bits &= (1u << (count - first)) - 1;
    for (; bits; bits &= bits - 1) indices[found++] = first + __builtin_ctz(bits);
  }
  return found;
}

template <class Real>
TF_ROIOPS_INLINE Real LargerNumber(Real best, Real other) {
  return (other > best) | (best != best) ? other : best;
}

template <class P>
void RowMaxima(const P* scores, int rows, int columns, P* maxima) {
  for (int row = 0; row < rows; ++row, scores += columns) {
    P lanes[kLanes<P>];
    const P* rest = scores;
    if (columns >= kLanes<P>) {
      Vector<P> best = Load(scores + columns - kLanes<P>);
      for (int i = 0; i + kLanes<P> < columns; i += kLanes<P>)
        best = LargerNumber(best, Load(scores + i));
      Store(lanes, best);
      rest = lanes;
    }
    P best = rest[0];
    for (int i = 1; i < Min(columns, kLanes<P>); ++i) best = LargerNumber(best, rest[i]);
    maxima[row] = best;
  }
}

// Two boxes share no more than their extents do, and no more than the smaller one's area.
uint32_t MaySuppress(const ExtentBlock& block, int count, const Extent& one, float threshold) {
  uint32_t bits = 0;
  for (int i = 0; i < count; i += kLanes<float>) {
    const Floats width = Min(Load(block.right + i), Broadcast(one.right)) -
                         Max(Load(block.left + i), Broadcast(one.left));
    const Floats height = Min(Load(block.bottom + i), Broadcast(one.bottom)) -
                          Max(Load(block.top + i), Broadcast(one.top));
    const Floats area = Load(block.area + i);
    const Floats shared = Min(width * height, Min(area, Broadcast(one.area)));
    bits |= NegativeLanes((Min(width, height) > 0) &
                          (shared * (1.001f + threshold) >= (area + one.area) * threshold))
            << i;
  }
  return bits;
}

}  // namespace

template <class P>
template <InstructionSet>
SearchKernels<P> SearchKernels<P>::For(DType) {
  return {ListScores<P>, RowMaxima<P>, MaySuppress};
}
TF_ROIOPS_INSTANTIATE(SearchKernels);

}  // namespace tf_roiops::overlap::cpu
