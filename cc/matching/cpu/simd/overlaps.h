// Compares one target with a tile of anchors.
#pragma once

#include "cc/cpu/simd/microkernel.h"
#include "cc/matching/core/rectangle.h"

namespace tf_roiops::matching::cpu {

using namespace tf_roiops::cpu;

constexpr int kTileAnchors = 128;

template <class P>
struct AnchorTile {
  P left[kTileAnchors], top[kTileAnchors], right[kTileAnchors], bottom[kTileAnchors],
      area[kTileAnchors];
  // Each anchor's best IoU so far, that target's index, and 1 if a target claims the anchor.
  P best[kTileAnchors], target[kTileAnchors], is_claimed[kTileAnchors];
};

template <class P>
struct OverlapKernels {
  template <InstructionSet>
  static OverlapKernels For(DType dtype);

  // Returns the target's highest IoU in the tile.
  P (*highest)(const AnchorTile<P>& tile, const Rectangle<P>& target);
  // The target claims the anchors whose IoU is `claimed`.
  void (*update)(AnchorTile<P>& tile, const Rectangle<P>& target, P index, P claimed);
};

}  // namespace tf_roiops::matching::cpu
