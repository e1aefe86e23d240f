// What the solver's one long loop reads and gives. Each back end has its own form of that loop.
#pragma once

#include <math.h>

#include "cc/core/scalar.h"

namespace tf_roiops::matching {

// Sums of float64 costs up to this size cannot overflow.
constexpr double kLargestCost = 1e290;

// Takes a cost that is to be minimised. Infinity forbids its pair.
TF_ROIOPS_INLINE bool IsSound(double cost) {
  return cost >= -kLargestCost && (cost <= kLargestCost || cost == INFINITY);
}

// The way to a job from one agent. Both back ends and the walk back must round it alike.
template <class Real>
TF_ROIOPS_INLINE Real DistanceVia(Real base, Real cost, Real price) {
  return (base + cost) - price;
}

// The job that is nearest, of those not visited. Of equals, a free one wins, and then the first.
// The distance is infinite if no job can be reached.
struct Nearest {
  double distance;
  int job;
};

}  // namespace tf_roiops::matching
