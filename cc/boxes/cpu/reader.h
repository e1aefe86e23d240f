// Hands each box its image in the form that is fastest to read.
#pragma once

#include "cc/boxes/cpu/call.h"

namespace tf_roiops::boxes::cpu {

using BoxVisitor =
    std::function<void(int box, Span bin_rows, Source image, const Layout& layout, int worker)>;

// Calls `visit` in parallel, until it has covered every row of bins of every box that is not
// padding. Unless `may_split` is set, a box's rows come in order and never at the same time.
//
// A position-sensitive bin reads channels that lie far apart: with 7 x 7 cells, every 49th. If
// there are enough boxes to repay it, the image is first repacked from [pixel][channel][cell] to
// [cell][pixel][channel].
template <class P>
void ReadBoxes(const BoxCall<P>& call, bool may_split, const BoxVisitor& visit);

}  // namespace tf_roiops::boxes::cpu
