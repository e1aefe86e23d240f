// Samples a run of up to kTileSites sites, one tap and one offset group at a time.
#pragma once

#include "cc/convolution/cpu/call.h"

namespace tf_roiops::convolution::cpu {

template <class P>
class Tile {
 public:
  Tile(const ConvCall<P>& call, int64_t first_site, int count);

  // Gives each site a row of `channels`, in the precision of sums or in the call's own type.
  void Sample(int tap, Span channels, P* rows, int64_t row_stride);
  void SampleNarrow(int tap, OutputRows rows);
  // These take each site's row of the columns' gradient, which may be read past its channels.
  void WriteSampleGradients(int tap, const P* rows, int64_t row_stride, P* offsets, P* mask);
  // For channels of one offset group. `sums` has a padded row for each pixel from `first_image` on,
  // after a spare one.
  void Spread(int tap, Span channels, const P* rows, int64_t row_stride, int first_image, P* sums);

 private:
  TileTap<P> TapOf(int offset_group, int tap) const;
  Taps<P> Locate(int tap, Span channels, const PixelPlaces& places);
  Taps<P> LocateOnMap(int tap, Span channels);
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
