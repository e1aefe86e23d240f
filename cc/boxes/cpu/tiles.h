// The frame of every backward pass to the features.
//
// A task owns a tile of the gradient, sums into a cache-sized buffer, and visits the boxes that
// reach the tile in one fixed order. So each element is the same sum for any tiling and thread
// count.
#pragma once

#include "cc/boxes/cpu/call.h"

namespace tf_roiops::boxes::cpu {

// Adds a box's share to `sums`, which holds `channels` of the layout's window.
template <class P>
using TileVisitor =
    std::function<void(int box, const Layout& layout, Span channels, P* sums, int worker)>;

// Writes every element of `gradients`, one for each level.
template <class P>
void SumIntoTiles(const BoxCall<P>& call, const std::vector<Tensor>& gradients,
                  const TileVisitor<P>& visit);

}  // namespace tf_roiops::boxes::cpu
