#include "cc/overlap/cpu/simd/pairs.h"

#include "cc/cpu/simd/lanes.h"
#include "cc/cpu/simd/reduce.h"
#include "cc/overlap/core/pair.h"

namespace tf_roiops::overlap::cpu {
namespace {

int FindNear(const Bounds<float>& bounds, BoundsColumns others, int count, int32_t* near) {
  const Bounds<float> one = bounds;
  int found = 0;
  for (int first = 0; first < count; first += kLanes<float>) {
    const Bounds<Floats> some{Load(others.x + first), Load(others.y + first),
                              Load(others.reach_x + first), Load(others.reach_y + first)};
    uint32_t bits = NegativeLanes(~AreApart(one, some) & (LaneNumbers() < count - first));
#if defined(TF_ROIOPS_AVX512)
    StoreBits(near + found, _mm512_maskz_compress_epi32(bits, __m512i(LaneNumbers() + first)));
    found += __builtin_popcount(bits);
#else
    for (; bits; bits &= bits - 1) near[found++] = first + __builtin_ctz(bits);
#endif
  }
  return found;
}

// The poses of a batch, with a row for each member.
template <class P>
class Poses {
 public:
  TF_ROIOPS_INLINE Poses(const Box<P>* const* frames, const Box<P>* const* boxes, int count) {
    TF_ROIOPS_UNROLL
    for (P* row : rows_) Store(row + Max(count - 1, 0) / kLanes<P> * kLanes<P>, Broadcast<P>(1));
    for (int i = 0; i < count; ++i) {
      const Pose<P> pose = PoseIn(*frames[i], *boxes[i]);
      const P members[kMembers] = {pose.x,          pose.y,           pose.cosine,  pose.sine,
                                   pose.half_width, pose.half_height, pose.frame_x, pose.frame_y};
      TF_ROIOPS_UNROLL
      for (int member = 0; member < kMembers; ++member) rows_[member][i] = members[member];
    }
  }

  TF_ROIOPS_INLINE Pose<Vector<P>> From(int first) const {
    const auto row = [&](int member) TF_ROIOPS_LAMBDA { return Load(rows_[member] + first); };
    return {row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7)};
  }

 private:
  static constexpr int kMembers = 8;
  alignas(kVectorBytes) P rows_[kMembers][kBatch];
};

template <class P>
void Ratios(const Pairs<P>& pairs, P* ratios) {
  const Poses<P> seconds(pairs.own_is_first ? pairs.own : pairs.other,
                         pairs.own_is_first ? pairs.other : pairs.own, pairs.count);
  for (int i = 0; i < pairs.count; i += kLanes<P>) {
    Store(ratios + i, Pair<AllLanes<P>>(seconds.From(i), pairs.over_first).ratio());
  }
}

template <class P>
void Slopes(const Pairs<P>& pairs, P* slopes) {
  const Poses<P> owns(pairs.other, pairs.own, pairs.count);
  const Poses<P> others(pairs.own, pairs.other, pairs.own_is_first ? pairs.count : 0);
  for (int i = 0; i < pairs.count; i += kLanes<P>) {
    Vector<P> found[kBoxWidth];
    Pair<AllLanes<P>>((pairs.own_is_first ? others : owns).From(i), pairs.over_first)
        .Slopes(owns.From(i), pairs.own_is_first, found);
    TF_ROIOPS_UNROLL
    for (int slope = 0; slope < kBoxWidth; ++slope)
      Store(slopes + slope * kBatch + i, found[slope]);
  }
}

}  // namespace

template <class P>
template <InstructionSet>
PairKernels<P> PairKernels<P>::For(DType) {
  return {FindNear, Ratios<P>, Slopes<P>};
}
TF_ROIOPS_INSTANTIATE(PairKernels);

}  // namespace tf_roiops::overlap::cpu
