// Samples a run of up to kTileSites sites, one tap and one offset group at a time.
#pragma once

#include "cc/convolution/cpu/call.h"

namespace tf_roiops::convolution::cpu {

template <class P>
class Tile {
 public:
  Tile(const ConvCall<P>& call, int64_t first_site, int count);

  // Gives each site a row of `channels`: as PackAlong would make it, or in the call's own type.
  void Sample(int tap, Span channels, P* rows, int64_t row_stride);
  void SampleNarrow(int tap, Span channels, OutputRows rows);
  // These take each site's row of the columns' gradient, which may be read past its channels. With
  // the `filter` of a depthwise tap, they take the output's gradient.
  void WriteSampleGradients(int tap, WideRows<P> rows, const P* filter, P* offsets, P* mask);
  // For channels of one offset group. `sums` has a padded row for each pixel from `first_image` on,
  // after a spare one.
  void Spread(int tap, Span channels, WideRows<P> rows, const P* filter, int first_image, P* sums);

  // For channels of one offset group: one tap in the tile's own arrays, or several in those given.
  Taps<P> LocateOnMap(int tap, Span channels);
  Taps<P> LocateOnMap(Span taps, Span channels, intptr_t* addresses, P* weights) const;

 private:
  TileTap<P> TapOf(int offset_group, int tap) const;
  Taps<P> Locate(Span taps, Span channels, const PixelPlaces& places, intptr_t* addresses,
                 P* weights) const;
  const intptr_t* AddressesOf(const P* rows, int64_t row_stride);

  const ConvCall<P>& call_;
  const ConvProblem& problem_;
  const int64_t first_site_;
  TileSites sites_;
  // The loops fetch ahead from entries that are never located.
  alignas(64) intptr_t addresses_[4 * kTilePitch + kSpareAddresses] = {};
  alignas(64) intptr_t rows_[kTilePitch];
  alignas(64) P weights_[4 * kTilePitch];
};

}  // namespace tf_roiops::convolution::cpu
