// The inner loops of resizing: weighted sums of runs of numbers, and transposes that make short
// runs long.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::resizing::cpu {

using namespace tf_roiops::cpu;

template <class P>
struct Tap {
  int32_t index;
  P weight;
};

// One output, and where its taps end. They begin where those of the output before it end.
struct Sum {
  int32_t index;
  int64_t end;
};

// A run is `length` adjacent numbers: a pixel's channels, or a piece of a row. Run number i of the
// source starts at element (i - first) * stride, and likewise in the destination.
struct RunPlaces {
  int64_t stride, first;
};

// For each of `count` sums, writes one run that is the weighted sum of its taps' runs.
template <class P>
struct Blend {
  // sums[-1] must exist.
  const Sum* sums;
  int count;
  const Tap<P>* taps;
  int64_t length;
  Source from;
  RunPlaces from_places;
  void* to;
  RunPlaces to_places;
  bool stream;
};

// How many rows are interleaved at once.
constexpr int kGroup = kWidestVector;

// Element e of row r stands at e * kGroup + r of `interleaved`, which has room for kGroup more
// elements than `length`. There are `count` rows, at most kGroup, which start at `starts`.
template <class P>
struct RowGroup {
  const int64_t* starts;
  int count, length;
  P* interleaved;
};

// The loops that read, or write, elements of one type. Their other side has the precision P.
template <class P>
struct BlendKernels {
  template <InstructionSet>
  static BlendKernels For(DType dtype);

  void (*blend_from)(const Blend<P>& blend);
  void (*blend_to)(const Blend<P>& blend);
  // From the map's type to the output's.
  void (*blend_through)(const Blend<P>& blend);
  void (*interleave)(Source rows, const RowGroup<P>& group);
  void (*deinterleave)(void* rows, const RowGroup<P>& group);
};

}  // namespace tf_roiops::resizing::cpu
