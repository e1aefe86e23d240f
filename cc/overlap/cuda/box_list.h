// Boxes and their bounds, worked out once. A pair then needs no sine, and a pair that is far apart
// reads only the bounds.
#pragma once

#include "cc/cuda/launch.h"
#include "cc/overlap/core/pair.h"

namespace tf_roiops::overlap::cuda {

using namespace tf_roiops::cuda;

template <class P>
struct BoxList {
  Box<P>* boxes;
  Bounds<float>* bounds;
};

template <class P>
struct ReadKernel {
  static constexpr int kRegisters = RegistersFor<P>(64);
  const P* rows;
  Angles angles;
  BoxList<P> list;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const Box<P> box = Box<P>::Read(rows + thread * kBoxWidth, angles);
    list.boxes[thread] = box;
    list.bounds[thread] = BoundsOf(box);
  }
};

template <class P>
BoxList<P> ReadBoxes(const P* rows, int count, Angles angles, const Device& device) {
  const BoxList<P> list{device.Scratch<Box<P>>(count), device.Scratch<Bounds<float>>(count)};
  Launch(device, count, ReadKernel<P>{rows, angles, list});
  return list;
}

template <class P>
TF_ROIOPS_DEVICE P Overlap(BoxList<P> firsts, int first, BoxList<P> seconds, int second,
                           bool over_first) {
  const Bounds<float> one = firsts.bounds[first], other = seconds.bounds[second];
  if (AreApart(one, other)) return 0;
  return Pair<OneLane<P>>(PoseIn(firsts.boxes[first], seconds.boxes[second]), over_first).ratio();
}

}  // namespace tf_roiops::overlap::cuda
