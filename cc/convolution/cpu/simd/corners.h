// Works out the corners of one tap for a tile, with a location in each lane.
#pragma once

#include "cc/convolution/core/problem.h"
#include "cc/cpu/simd/taps.h"

namespace tf_roiops::convolution::cpu {

using namespace tf_roiops::cpu;

// The most locations in a tile.
constexpr int kTileLocations = 144;
constexpr int kTilePitch = kTileLocations + kWidestVector;

// For each location of a tile, the (y, x) pixel that its first tap reads before any offset. Entries
// past `count` are left over from earlier tiles.
struct TileLocations {
  int count;
  int32_t start[2][kTilePitch];
  // The number of the first pixel of the location's image, in the whole batch.
  int64_t first_pixel[kTilePitch];
};

template <class P>
struct TileTap {
  const TileLocations* locations;
  Border border;
  // The map's size, and how far this tap lies from the kernel's first.
  int size[2], shift[2];
  // Rows of kTilePitch, with an entry for each location. `offsets` has a row of y and a row of x.
  // `mask` has one row, or is null.
  const P *offsets, *mask;
};

// Pixel n lies at first + n * stride_bytes. The rest is as in RowPlaces.
struct PixelPlaces {
  intptr_t first;
  int64_t stride_bytes;
  intptr_t missing_row, last_whole, to_copy;
};

// Corner c of location i is entry c * kTilePitch + i.
template <class P>
struct CornerKernels {
  template <InstructionSet>
  static CornerKernels For(DType dtype);

  void (*locate)(const TileTap<P>& tap, const PixelPlaces& places, intptr_t* addresses, P* weights);
  // Turns each corner's dot product into gradients, laid out like the tap's `offsets` and `mask`.
  void (*differentiate)(const TileTap<P>& tap, const P* dots, P* offset_grad, P* mask_grad);
};

}  // namespace tf_roiops::convolution::cpu
