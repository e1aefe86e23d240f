#include "cc/convolution/cpu/tile.h"

#include <numeric>

#include "cc/convolution/core/sample.h"

namespace tf_roiops::convolution::cpu {

template <class P>
void Tile<P>::MoveTo(int64_t first_site, int count) {
  first_site_ = first_site;
  sites_.count = count;
  transposed_ = {};
  Site site = Site::At(problem_, first_site);
  for (int i = 0; i < count; ++i, site.Advance(problem_)) {
    sites_.start[kY][i] = site.row * problem_.strides[kY] - problem_.pads[kY][0];
    sites_.start[kX][i] = site.column * problem_.strides[kX] - problem_.pads[kX][0];
    sites_.first_pixel[i] = site.image * problem_.pixels();
  }
}

template <class P>
TileTap<P> Tile<P>::TapOf(int offset_group, int tap) {
  const int sample = problem_.SampleIndex(0, offset_group, tap);
  if (!transposed_.Contains(sample)) {
    const int count = Min(kTapsAtOnce, problem_.taps() - tap);
    const int64_t first = problem_.SampleIndex(first_site_, offset_group, tap);
    const int64_t stride = problem_.SampleIndex(1, 0, 0);
    transpose_({static_cast<const P*>(problem_.offsets) + 2 * first, 2 * stride, sites_.count,
                2 * count, offsets_, kTilePitch});
    if (problem_.mask) {
      transpose_({static_cast<const P*>(problem_.mask) + first, stride, sites_.count, count, mask_,
                  kTilePitch});
    }
    transposed_ = {sample, sample + count};
  }
  const int row = (sample - transposed_.begin) * kTilePitch;
  return {&sites_,
          problem_.border,
          {problem_.size[kY], problem_.size[kX]},
          {tap / problem_.kernel[kX] * problem_.dilations[kY],
           tap % problem_.kernel[kX] * problem_.dilations[kX]},
          offsets_ + 2 * row,
          problem_.mask ? mask_ + row : nullptr};
}

template <class P>
Taps<P> Tile<P>::Locate(Span taps, Span channels, const PixelPlaces& places, intptr_t* addresses,
                        P* weights) {
  const int group = channels.begin / problem_.offset_group_channels();
  for (int tap = taps.begin, at = 0; tap < taps.end; ++tap, at += 4 * kTilePitch) {
    call_.kernels.corners.locate(TapOf(group, tap), places, addresses + at, weights + at);
  }
  return {addresses, weights, kTilePitch, 4 * taps.size(), 1, sites_.count, channels.size()};
}

template <class P>
Taps<P> Tile<P>::LocateOnMap(Span taps, Span channels, intptr_t* addresses, P* weights) {
  const RowPlaces map = call_.map.From(channels.begin, 0, 0);
  const PixelPlaces places{map.first, problem_.channels * SizeOf(problem_.dtype), map.missing_row,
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
void Tile<P>::Sample(Span taps, Span channels, TapRows<P> rows) {
  if (call_.packing == 2) {
    return SampleNarrow(taps, channels, {rows.data, 2 * rows.tap_stride, 2 * rows.site_stride},
                        false);
  }
  ForEachPart(channels, problem_.offset_group_channels(), [&](int, Span part) {
    P* to = rows.data + (part.begin - channels.begin);
    for (int tap = taps.begin; tap < taps.end; ++tap, to += rows.tap_stride) {
      call_.kernels.taps.blend_wide(LocateOnMap(tap, part), {to, rows.site_stride, false});
    }
  });
}

template <class P>
void Tile<P>::SampleNarrow(Span taps, Span channels, TapRows<void> rows, bool stream) {
  ForEachPart(channels, problem_.offset_group_channels(), [&](int, Span part) {
    int64_t start = part.begin - channels.begin;
    for (int tap = taps.begin; tap < taps.end; ++tap, start += rows.tap_stride) {
      call_.kernels.taps.blend(LocateOnMap(tap, part), {Advance(rows.data, problem_.dtype, start),
                                                        rows.site_stride, stream});
    }
  });
}

template <class P>
void Tile<P>::WriteSampleGradients(Span taps, TapRows<const P> rows, WideRows<P> filters,
                                   P* offsets, P* mask) {
  alignas(64) P dots[4 * kTilePitch] = {};
  alignas(64) P of_offsets[2 * kTapsAtOnce * kTilePitch], of_mask[kTapsAtOnce * kTilePitch];
  const int64_t stride = problem_.SampleIndex(1, 0, 0);
  ForEachPart({0, problem_.channels}, problem_.offset_group_channels(), [&](int group, Span part) {
    for (int first = taps.begin; first < taps.end; first += kTapsAtOnce) {
      const int count = Min(kTapsAtOnce, taps.end - first);
      for (int i = 0; i < count; ++i) {
        const int tap = first + i;
        const Taps<P> corners = LocateOnMap(tap, part);
        const P* grad = rows.data + (tap - taps.begin) * rows.tap_stride + part.begin;
        if (filters.data) {
          const P* filter = filters.data + (tap - taps.begin) * filters.stride + part.begin;
          call_.kernels.depthwise.dot(corners, {grad, rows.site_stride}, filter, dots);
        } else {
          call_.kernels.taps.dot_wide(corners, AddressesOf(grad, rows.site_stride), dots);
        }
        call_.kernels.corners.differentiate(
            TapOf(group, tap), dots, of_offsets + 2 * i * kTilePitch, of_mask + i * kTilePitch);
      }
      const int64_t index = problem_.SampleIndex(first_site_, group, first);
      if (offsets)
        transpose_(
            {of_offsets, kTilePitch, 2 * count, sites_.count, offsets + 2 * index, 2 * stride});
      if (mask) transpose_({of_mask, kTilePitch, count, sites_.count, mask + index, stride});
    }
  });
}

template <class P>
void Tile<P>::Spread(Span taps, Span channels, TapRows<const P> rows, WideRows<P> filters,
                     int first_image, P* sums) {
  const int64_t stride = PaddedDepth(channels.size()) * sizeof(P);
  const intptr_t spare = reinterpret_cast<intptr_t>(sums);
  const PixelPlaces places{spare + (1 - first_image * problem_.pixels()) * stride, stride, spare,
                           INTPTR_MAX, 0};
  int samples[kTileSites];
  std::iota(samples, samples + sites_.count, 0);
  for (int tap = taps.begin; tap < taps.end; ++tap) {
    const Taps<P> corners = Locate({tap, tap + 1}, channels, places, addresses_, weights_);
    const P* grad = rows.data + (tap - taps.begin) * rows.tap_stride + channels.begin;
    if (filters.data) {
      const P* filter = filters.data + (tap - taps.begin) * filters.stride + channels.begin;
      call_.kernels.depthwise.spread(corners, {grad, rows.site_stride}, filter);
    } else {
      call_.kernels.wide_taps.spread(corners, AddressesOf(grad, rows.site_stride), samples,
                                     sites_.count);
    }
  }
}

template class Tile<float>;
template class Tile<double>;

}  // namespace tf_roiops::convolution::cpu
