// The corners of one tap for a tile of sites, a vector of sites at a time.
#pragma once

#include "cc/convolution/core/problem.h"
#include "cc/cpu/simd/taps.h"

namespace tf_roiops::convolution::cpu {

using namespace tf_roiops::cpu;

// The most sites in a tile.
constexpr int kTileSites = 144;
constexpr int kTilePitch = kTileSites + kWidestVector;

// Where a tile's windows start. Entries past the count are those of some earlier site.
struct TileSites {
  int count;
  int32_t start[2][kTilePitch];
  // Of the site's image.
  int64_t first_pixel[kTilePitch];
};

template <class P>
struct TileTap {
  const TileSites* sites;
  Border border;
  int size[2], shift[2];
  // Rows of kTilePitch with an entry for each site: two of offsets, and one of the mask or null.
  const P *offsets, *mask;
};

// Pixel n lies at first + n * stride_bytes. The rest is as in RowPlaces.
struct PixelPlaces {
  intptr_t first;
  int64_t stride_bytes;
  intptr_t missing_row, last_whole, to_copy;
};

// Corner c of site i is entry c * kTilePitch + i.
template <class P>
struct CornerKernels {
  template <InstructionSet>
  static CornerKernels For(DType dtype);

  void (*locate)(const TileTap<P>& tap, const PixelPlaces& places, intptr_t* addresses, P* weights);
  // The results lie as the tap's inputs do.
  void (*differentiate)(const TileTap<P>& tap, const P* dots, P* of_offsets, P* of_mask);
};

}  // namespace tf_roiops::convolution::cpu
