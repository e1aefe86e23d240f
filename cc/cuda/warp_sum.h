// Launches groups of neighbouring threads that add up their values, in one fixed order.
//
// The kernel has an operator()(group, lane, sum). Each lane calls sum(values, finish) exactly once,
// and one of them then calls its finish(totals).
#pragma once

#include <vector>

#include "cc/cuda/pack.h"

namespace tf_roiops::cuda {

// How many lanes share `items`: the least power of two that gives each at most one, up to a warp.
inline int LanesFor(int64_t items) {
  int lanes = 1;
  while (lanes < Min<int64_t>(items, kWarp)) lanes *= 2;
  return lanes;
}

#ifdef __CUDACC__
template <class V>
struct LaneSum {
  int lanes;
  int64_t thread;

  template <class Finish>
  TF_ROIOPS_DEVICE void operator()(V values, Finish finish) const {
    const int place = thread % kWarp, lane = place & (lanes - 1);
    const uint32_t members = ~0u >> (kWarp - lanes) << (place - lane);
    for (int distance = lanes / 2; distance; distance /= 2) {
      TF_ROIOPS_UNROLLED
      for (auto& value : values.lane) value += __shfl_down_sync(members, value, distance, lanes);
    }
    if (!lane) finish(values);
  }
};
#else
// The host's threads come in any order, so the last of a group to arrive does the adding.
template <class V>
struct LaneSum {
  int lanes;
  int64_t thread;
  V* waiting;
  int* arrived;

  template <class Finish>
  void operator()(V values, Finish finish) const {
    waiting[thread] = values;
    if (++arrived[thread / lanes] < lanes) return;
    V* group = waiting + thread / lanes * lanes;
    for (int distance = lanes / 2; distance; distance /= 2) {
      for (int lane = 0; lane < distance; ++lane) group[lane].Add(1, group[lane + distance]);
    }
    finish(group[0]);
  }
};
#endif

template <class V, class Kernel>
struct InLanes {
  static constexpr int kRegisters = kRegistersOf<Kernel>;
  Kernel kernel;
  LaneSum<V> sum;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    LaneSum<V> own = sum;
    own.thread = thread;
    kernel(thread >> LowestBit(sum.lanes), static_cast<int>(thread & (sum.lanes - 1)), own);
  }
};

// `lanes` is from LanesFor. V is the Values that are summed.
template <class V, class Kernel>
void LaunchInLanes(const Device& device, int64_t groups, int lanes, Kernel kernel) {
#ifdef __CUDACC__
  const LaneSum<V> sum{lanes, 0};
#else
  std::vector<V> waiting(groups * lanes);
  std::vector<int> arrived(groups);
  const LaneSum<V> sum{lanes, 0, waiting.data(), arrived.data()};
#endif
  Launch(device, groups * lanes, InLanes<V, Kernel>{kernel, sum});
}

}  // namespace tf_roiops::cuda
