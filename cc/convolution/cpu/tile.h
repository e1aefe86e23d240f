// Samples a run of up to kTileSites sites.
//
// A site's offsets lie together in their tensor, but the geometry wants one tap of many sites. So a
// tile transposes the offsets and mask of a few taps of one offset group, and works through those
// taps before it moves to the next group.
#pragma once

#include <memory>

#include "cc/convolution/cpu/call.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::convolution::cpu {

// Tap t of site i has its row at data + t * tap_stride + i * site_stride, counted from the first
// tap.
template <class T>
struct TapRows {
  T* data;
  int64_t tap_stride, site_stride;
};

template <class P>
class Tile {
 public:
  explicit Tile(const ConvCall<P>& call) : call_(call), problem_(call.problem) {}
  void MoveTo(int64_t first_site, int count);

  // Gives each tap of each site a row of `channels`: as PackAlong would make it, or in the call's
  // own type.
  void Sample(Span taps, Span channels, TapRows<P> rows);
  void SampleNarrow(Span taps, Span channels, TapRows<void> rows, bool stream);
  // These take the columns' gradient, which may be read past its channels. With `filters`, which
  // has a row for each depthwise tap, they take the output's gradient.
  void WriteSampleGradients(Span taps, TapRows<const P> rows, WideRows<P> filters, P* offsets,
                            P* mask);
  // For channels of one offset group. `sums` has a padded row for each pixel from `first_image` on,
  // after a spare one.
  void Spread(Span taps, Span channels, TapRows<const P> rows, WideRows<P> filters, int first_image,
              P* sums);

  // For channels of one offset group: one tap in the tile's own arrays, or several in those given.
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
  int64_t first_site_ = 0;
  TileSites sites_{};
  // Which samples of a site have been transposed. Entries past the last site hold older ones.
  Span transposed_{};
  alignas(64) P offsets_[2 * kTapsAtOnce * kTilePitch] = {};
  alignas(64) P mask_[kTapsAtOnce * kTilePitch] = {};
  // The loops fetch ahead from entries that are never located.
  alignas(64) intptr_t addresses_[4 * kTilePitch + kSpareAddresses] = {};
  alignas(64) intptr_t rows_[kTilePitch];
  alignas(64) P weights_[4 * kTilePitch];
};

// Makes each thread's Tile when it is first needed.
template <class P>
class Tiles {
 public:
  explicit Tiles(const ConvCall<P>& call) : call_(call), made_(call.pool) {}

  Tile<P>& At(int worker, int64_t first_site, int count) {
    if (!made_[worker]) made_[worker] = std::make_unique<Tile<P>>(call_);
    made_[worker]->MoveTo(first_site, count);
    return *made_[worker];
  }

 private:
  const ConvCall<P>& call_;
  PerWorker<std::unique_ptr<Tile<P>>> made_;
};

}  // namespace tf_roiops::convolution::cpu
