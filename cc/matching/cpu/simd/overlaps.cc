#include "cc/matching/cpu/simd/overlaps.h"

#include "cc/cpu/simd/load_store.h"

namespace tf_roiops::matching::cpu {
namespace {

// Calls visit(first anchor, IoUs) for each vector of the tile.
template <class P, class Visit>
TF_ROIOPS_INLINE void ForOverlaps(const AnchorTile<P>& tile, const Rectangle<P>& box, Visit visit) {
  const Rectangle<Vector<P>> target{Broadcast(box.left), Broadcast(box.top), Broadcast(box.right),
                                    Broadcast(box.bottom), Broadcast(box.area)};
  for (int i = 0; i < kTileAnchors; i += kLanes<P>) {
    const Rectangle<Vector<P>> anchors{Load(tile.left + i), Load(tile.top + i),
                                       Load(tile.right + i), Load(tile.bottom + i),
                                       Load(tile.area + i)};
    visit(i, anchors.IouWith(target));
  }
}

template <class P>
P Highest(const AnchorTile<P>& tile, const Rectangle<P>& target) {
  Vector<P> lanes{};
  ForOverlaps(tile, target,
              [&](int, Vector<P> iou) TF_ROIOPS_LAMBDA { lanes = iou > lanes ? iou : lanes; });
  P highest = 0;
  for (int lane = 0; lane < kLanes<P>; ++lane) highest = Max<P>(highest, lanes[lane]);
  return highest;
}

template <class P>
void Update(AnchorTile<P>& tile, const Rectangle<P>& target, P index, P claimed) {
  ForOverlaps(tile, target, [&](int i, Vector<P> iou) TF_ROIOPS_LAMBDA {
    const Vector<P> best = Load(tile.best + i);
    Store(tile.target + i, iou > best ? Broadcast(index) : Load(tile.target + i));
    Store(tile.best + i, iou > best ? iou : best);
    Store(tile.is_claimed + i, iou == claimed ? Broadcast<P>(1) : Load(tile.is_claimed + i));
  });
}

}  // namespace

template <class P>
template <InstructionSet>
OverlapKernels<P> OverlapKernels<P>::For(DType) {
  return {Highest<P>, Update<P>};
}
TF_ROIOPS_INSTANTIATE(OverlapKernels);

}  // namespace tf_roiops::matching::cpu
