// A tile is up to kTileLocations consecutive locations. This class does everything that needs their
// samples' positions: it reads the map, differentiates offsets and mask, and scatters gradients.
//
// In their tensor, the offsets of one location lie together. But the geometry puts a location in
// each lane, so it wants one tap of many locations. A tile therefore transposes the offsets and
// mask of up to 16 taps of one offset group, and works through those taps before it moves to the
// next group.
#pragma once

#include <memory>

#include "cc/convolution/cpu/call.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::convolution::cpu {

// A row of channels for each tap and location. Counting from the first tap that is asked for, tap t
// of location i starts at data + t * tap_stride + i * location_stride.
template <class T>
struct TapRows {
  T* data;
  int64_t tap_stride, location_stride;
};

template <class P>
class Tile {
 public:
  explicit Tile(const ConvCall<P>& call) : call_(call), problem_(call.problem) {}
  void MoveTo(int64_t first_location, int count);

  // These write a row of samples for each tap and location. Sample writes an operand for
  // ConvCall::Multiply, and SampleNarrow rounds to the call's own type.
  void Sample(Span taps, Span channels, TapRows<P> rows);
  void SampleNarrow(Span taps, Span channels, TapRows<void> rows, bool stream);
  // Writes the gradients of the tile's offsets and mask, either of which may be null. `rows` holds
  // the columns' gradient, and may be read past its channels. For a depthwise call `filters` is not
  // null, and `rows` holds the output's gradient, which is multiplied by each tap's filter.
  void WriteSampleGradients(Span taps, TapRows<const P> rows, WidenedRows<P> filters, P* offsets,
                            P* mask);
  // Adds weight * gradient to the pixels that the samples read, for channels of one offset group.
  // `rows` and `filters` are as above. `sums` starts with a spare row for corners off the map, and
  // then has a padded row for each pixel from `first_image` on.
  void Scatter(Span taps, Span channels, TapRows<const P> rows, WidenedRows<P> filters,
               int first_image, P* sums);

  // These give the corners' addresses in the map and their weights, for channels of one offset
  // group. The first takes one tap and uses the tile's own arrays. The second takes several taps.
  Taps<P> LocateOnMap(int tap, Span channels);
  Taps<P> LocateOnMap(Span taps, Span channels, intptr_t* addresses, P* weights);

 private:
  static constexpr int kTapsAtOnce = 16;

  TileTap<P> TapOf(int offset_group, int tap);
  Taps<P> Locate(Span taps, Span channels, const PixelPlaces& places, intptr_t* addresses,
                 P* weights);
  const intptr_t* AddressesOf(const P* rows, int64_t row_stride);

  const ConvCall<P>& call_;
  const ConvProblem& problem_;
  const Transposer transpose_ = TransposerFor(PrecisionFor(problem_.dtype));
  int64_t first_location_ = 0;
  TileLocations locations_{};
  // Which of a location's samples `offsets_` and `mask_` hold now. Their entries past the tile's
  // last location are left over from earlier tiles.
  Span transposed_{};
  alignas(64) P offsets_[2 * kTapsAtOnce * kTilePitch] = {};
  alignas(64) P mask_[kTapsAtOnce * kTilePitch] = {};
  // Zeroed, because the loops prefetch from entries past those that have been located.
  alignas(64) intptr_t addresses_[4 * kTilePitch + kSpareAddresses] = {};
  alignas(64) intptr_t rows_[kTilePitch];
  alignas(64) P weights_[4 * kTilePitch];
};

// Makes each thread's Tile when it is first needed.
template <class P>
class Tiles {
 public:
  explicit Tiles(const ConvCall<P>& call) : call_(call), made_(call.pool) {}

  Tile<P>& At(int worker, int64_t first_location, int count) {
    if (!made_[worker]) made_[worker] = std::make_unique<Tile<P>>(call_);
    made_[worker]->MoveTo(first_location, count);
    return *made_[worker];
  }

 private:
  const ConvCall<P>& call_;
  PerWorker<std::unique_ptr<Tile<P>>> made_;
};

}  // namespace tf_roiops::convolution::cpu
