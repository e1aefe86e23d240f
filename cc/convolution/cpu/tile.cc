#include "cc/convolution/cpu/tile.h"

#include <numeric>

#include "cc/convolution/core/sample.h"

namespace tf_roiops::convolution::cpu {

template <class P>
Tile<P>::Tile(const ConvCall<P>& call, int64_t first_site, int count)
    : call_(call), problem_(call.problem), first_site_(first_site), sites_{count, {}, {}} {
  Site site = Site::At(problem_, first_site);
  for (int i = 0; i < count; ++i, site.Advance(problem_)) {
    sites_.start[kY][i] = site.row * problem_.strides[kY] - problem_.pads[kY][0];
    sites_.start[kX][i] = site.column * problem_.strides[kX] - problem_.pads[kX][0];
    sites_.first_pixel[i] = site.image * problem_.pixels();
  }
}

template <class P>
TileTap<P> Tile<P>::TapOf(int offset_group, int tap) const {
  const int64_t index = problem_.SampleIndex(first_site_, offset_group, tap);
  return {&sites_,
          problem_.border,
          {problem_.size[kY], problem_.size[kX]},
          {tap / problem_.kernel[kX] * problem_.dilations[kY],
           tap % problem_.kernel[kX] * problem_.dilations[kX]},
          static_cast<const P*>(problem_.offsets) + 2 * index,
          problem_.mask ? static_cast<const P*>(problem_.mask) + index : nullptr,
          problem_.SampleIndex(1, 0, 0)};
}

template <class P>
Taps<P> Tile<P>::Locate(Span taps, Span channels, const PixelPlaces& places, intptr_t* addresses,
                        P* weights) const {
  const int group = channels.begin / problem_.offset_group_channels();
  for (int tap = taps.begin, at = 0; tap < taps.end; ++tap, at += 4 * kTilePitch) {
    call_.kernels.corners.locate(TapOf(group, tap), places, addresses + at, weights + at);
  }
  return {addresses, weights, kTilePitch, 4 * taps.size(), 1, sites_.count, channels.size()};
}

template <class P>
Taps<P> Tile<P>::LocateOnMap(Span taps, Span channels, intptr_t* addresses, P* weights) const {
  const RowPlaces map = call_.map.From(channels.begin, 0, 0);
  const PixelPlaces places{map.first, problem_.channels * SizeOf(problem_.dtype), map.elsewhere,
                           map.last_whole, map.to_copy};
  return Locate(taps, channels, places, addresses, weights);
}

template <class P>
Taps<P> Tile<P>::LocateOnMap(int tap, Span channels) {
  return LocateOnMap({tap, tap + 1}, channels, addresses_, weights_);
}

template <class P>
const intptr_t* Tile<P>::AddressesOf(const P* rows, int64_t row_stride) {
  for (int i = 0; i < RoundUp(sites_.count, 4); ++i) {
    rows_[i] = reinterpret_cast<intptr_t>(rows + Min(i, sites_.count - 1) * row_stride);
  }
  return rows_;
}

template <class P>
void Tile<P>::Sample(int tap, Span channels, P* rows, int64_t row_stride) {
  if (call_.packing == 2) return SampleNarrow(tap, channels, {rows, 2 * row_stride, false});
  ForEachPart(channels, problem_.offset_group_channels(), [&](int, Span part) {
    call_.kernels.taps.blend_wide(LocateOnMap(tap, part),
                                  {rows + (part.begin - channels.begin), row_stride, false});
  });
}

template <class P>
void Tile<P>::SampleNarrow(int tap, Span channels, OutputRows rows) {
  ForEachPart(channels, problem_.offset_group_channels(), [&](int, Span part) {
    call_.kernels.taps.blend(LocateOnMap(tap, part),
                             {Advance(rows.data, problem_.dtype, part.begin - channels.begin),
                              rows.stride, rows.stream});
  });
}

template <class P>
void Tile<P>::WriteSampleGradients(int tap, WideRows<P> rows, const P* filter, P* offsets,
                                   P* mask) {
  alignas(64) P dots[4 * kTilePitch] = {};
  ForEachPart({0, problem_.channels}, problem_.offset_group_channels(), [&](int group, Span part) {
    const Taps<P> taps = LocateOnMap(tap, part);
    const P* first = rows.data + part.begin;
    if (filter) {
      call_.kernels.depthwise.dot(taps, {first, rows.stride}, filter + part.begin, dots);
    } else {
      call_.kernels.taps.dot_wide(taps, AddressesOf(first, rows.stride), dots);
    }
    const int64_t index = problem_.SampleIndex(first_site_, group, tap);
    call_.kernels.corners.differentiate(TapOf(group, tap), dots,
                                        offsets ? offsets + 2 * index : nullptr,
                                        mask ? mask + index : nullptr);
  });
}

template <class P>
void Tile<P>::Spread(int tap, Span channels, WideRows<P> rows, const P* filter, int first_image,
                     P* sums) {
  const int64_t stride = PaddedDepth(channels.size()) * sizeof(P);
  const intptr_t spare = reinterpret_cast<intptr_t>(sums);
  const PixelPlaces places{spare + (1 - first_image * problem_.pixels()) * stride, stride, spare,
                           INTPTR_MAX, 0};
  const Taps<P> taps = Locate({tap, tap + 1}, channels, places, addresses_, weights_);
  const P* first = rows.data + channels.begin;
  if (filter)
    return call_.kernels.depthwise.spread(taps, {first, rows.stride}, filter + channels.begin);
  int samples[kTileSites];
  std::iota(samples, samples + sites_.count, 0);
  call_.kernels.wide_taps.spread(taps, AddressesOf(first, rows.stride), samples, sites_.count);
}

template class Tile<float>;
template class Tile<double>;

}  // namespace tf_roiops::convolution::cpu
