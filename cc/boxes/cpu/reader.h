// Hands each box its image in the form that is fastest to read.
#pragma once

#include "cc/boxes/cpu/call.h"

namespace tf_roiops::boxes::cpu {

using BoxVisitor =
    std::function<void(int box, Span bin_rows, Source image, const Layout& layout, int worker)>;

// Covers every bin row of every good box, in parallel. Unless `may_split`, a box's rows come in
// order and never at the same time.
//
// A position-sensitive bin reads channels that lie far apart. Where boxes are many enough to repay
// it, the image is first repacked so that each cell's channels are adjacent.
template <class P>
void ReadBoxes(const BoxCall<P>& call, bool may_split, const BoxVisitor& visit);

}  // namespace tf_roiops::boxes::cpu
