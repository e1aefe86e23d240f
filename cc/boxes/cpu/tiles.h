// How every backward pass to the features shares out its work.
//
// Boxes overlap, so tasks that owned boxes would add to the same pixels at once. Instead a task
// owns a tile of the gradient: a rectangle of pixels and a slab of channels, whose sums fit in
// cache. Take a map of 100 x 100 with 256 channels, which a few threads cut into tiles of 25 x 34:
//
// 1. Each box's footprint says which tiles it can touch. A box over rows and columns 20 to 40 is
//    visited by four tiles, and each adds only the part that lies within it.
// 2. A tile with much more than its share of the work is cut in half by rows. The heaviest tiles
//    start first.
// 3. A task zeroes its sums, calls the visitor for each box that reaches its tile, and rounds the
//    sums into the gradient.
//
// Every tile visits its boxes in the same fixed order, so each element has the same bits for any
// tiling and any number of threads.
#pragma once

#include "cc/boxes/cpu/call.h"

namespace tf_roiops::boxes::cpu {

// Adds a box's gradient to `sums`, which holds the given channels of the pixels in the layout's
// window.
template <class P>
using TileVisitor =
    std::function<void(int box, const Layout& layout, Span channels, P* sums, int worker)>;

// Writes every element of `gradients`, one for each level.
template <class P>
void SumIntoTiles(const BoxCall<P>& call, const std::vector<Tensor>& gradients,
                  const TileVisitor<P>& visit);

}  // namespace tf_roiops::boxes::cpu
