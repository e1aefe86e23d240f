// Chooses the stencil for a rule, so that the loops over its taps are unrolled.
#pragma once

#include "cc/core/stencil.h"
#include "cc/cpu/simd/lanes.h"

namespace tf_roiops::sampling::cpu {
namespace {

template <class P, int kAxes, int kTaps>
struct StencilKind {
  using Type = Stencil<tf_roiops::cpu::AllLanes<P>, kAxes, kTaps>;
};

// Calls run(StencilKind).
template <class P, class Run>
TF_ROIOPS_INLINE auto WithStencil(Rule rule, int axes, Run run) {
  if (rule.interpolation == Interpolation::kCubic) return run(StencilKind<P, 2, 4>{});
  if (rule.reads_one_pixel())
    return axes == 2 ? run(StencilKind<P, 2, 1>{}) : run(StencilKind<P, 3, 1>{});
  return axes == 2 ? run(StencilKind<P, 2, 2>{}) : run(StencilKind<P, 3, 2>{});
}

}  // namespace
}  // namespace tf_roiops::sampling::cpu
