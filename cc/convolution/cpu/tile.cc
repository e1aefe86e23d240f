#include "cc/convolution/cpu/tile.h"

#include <numeric>

#include "cc/convolution/core/sample.h"

namespace tf_roiops::convolution::cpu {

template <class P>
void Tile<P>::MoveTo(int64_t first_location, int count) {
  first_location_ = first_location;
  locations_.count = count;
  transposed_ = {};
  Location location = Location::At(problem_, first_location);
  for (int i = 0; i < count; ++i, location.Advance(problem_)) {
    locations_.start[kY][i] = location.row * problem_.strides[kY] - problem_.pads[kY][0];
    locations_.start[kX][i] = location.column * problem_.strides[kX] - problem_.pads[kX][0];
    locations_.first_pixel[i] = location.image * problem_.pixels();
  }
}

template <class P>
TileTap<P> Tile<P>::TapOf(int offset_group, int tap) {
  const int sample = problem_.SampleIndex(0, offset_group, tap);
  if (!transposed_.Contains(sample)) {
    const int count = Min(kTapsAtOnce, problem_.taps() - tap);
    const int64_t first = problem_.SampleIndex(first_location_, offset_group, tap);
    const int64_t stride = problem_.SampleIndex(1, 0, 0);
    transpose_({static_cast<const P*>(problem_.offsets) + 2 * first, 2 * stride, locations_.count,
                2 * count, offsets_, kTilePitch});
    if (problem_.mask) {
      transpose_({static_cast<const P*>(problem_.mask) + first, stride, locations_.count, count,
                  mask_, kTilePitch});
    }
    transposed_ = {sample, sample + count};
  }
  const int row = (sample - transposed_.begin) * kTilePitch;
  return {&locations_,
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
  return {addresses, weights, kTilePitch, 4 * taps.size(), 1, locations_.count, channels.size()};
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
  for (int i = 0; i < RoundUp(locations_.count, 4); ++i) {
    rows_[i] = reinterpret_cast<intptr_t>(rows + Min(i, locations_.count - 1) * row_stride);
  }
  return rows_;
}

template <class P>
void Tile<P>::Sample(Span taps, Span channels, TapRows<P> rows) {
  if (call_.packing == 2) {
    return SampleNarrow(taps, channels, {rows.data, 2 * rows.tap_stride, 2 * rows.location_stride},
                        false);
  }
  ForEachPart(channels, problem_.offset_group_channels(), [&](int, Span part) {
    P* to = rows.data + (part.begin - channels.begin);
    for (int tap = taps.begin; tap < taps.end; ++tap, to += rows.tap_stride) {
      call_.kernels.taps.blend_widened(LocateOnMap(tap, part), {to, rows.location_stride, false});
    }
  });
}

template <class P>
void Tile<P>::SampleNarrow(Span taps, Span channels, TapRows<void> rows, bool stream) {
  ForEachPart(channels, problem_.offset_group_channels(), [&](int, Span part) {
    int64_t start = part.begin - channels.begin;
    for (int tap = taps.begin; tap < taps.end; ++tap, start += rows.tap_stride) {
      call_.kernels.taps.blend(LocateOnMap(tap, part), {Advance(rows.data, problem_.dtype, start),
                                                        rows.location_stride, stream});
    }
  });
}

template <class P>
void Tile<P>::WriteSampleGradients(Span taps, TapRows<const P> rows, WidenedRows<P> filters,
                                   P* offsets, P* mask) {
  alignas(64) P dots[4 * kTilePitch] = {};
  alignas(64) P offset_grad[2 * kTapsAtOnce * kTilePitch], mask_grad[kTapsAtOnce * kTilePitch];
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
          call_.kernels.depthwise.dot(corners, {grad, rows.location_stride}, filter, dots);
        } else {
          call_.kernels.taps.dot_widened(corners, AddressesOf(grad, rows.location_stride), dots);
        }
        call_.kernels.corners.differentiate(
            TapOf(group, tap), dots, offset_grad + 2 * i * kTilePitch, mask_grad + i * kTilePitch);
      }
      const int64_t index = problem_.SampleIndex(first_location_, group, first);
      if (offsets)
        transpose_({offset_grad, kTilePitch, 2 * count, locations_.count, offsets + 2 * index,
                    2 * stride});
      if (mask) transpose_({mask_grad, kTilePitch, count, locations_.count, mask + index, stride});
    }
  });
}

template <class P>
void Tile<P>::Scatter(Span taps, Span channels, TapRows<const P> rows, WidenedRows<P> filters,
                      int first_image, P* sums) {
  const int64_t stride = PaddedDepth(channels.size()) * sizeof(P);
  const intptr_t spare = reinterpret_cast<intptr_t>(sums);
  const PixelPlaces places{spare + (1 - first_image * problem_.pixels()) * stride, stride, spare,
                           INTPTR_MAX, 0};
  int samples[kTileLocations];
  std::iota(samples, samples + locations_.count, 0);
  for (int tap = taps.begin; tap < taps.end; ++tap) {
    const Taps<P> corners = Locate({tap, tap + 1}, channels, places, addresses_, weights_);
    const P* grad = rows.data + (tap - taps.begin) * rows.tap_stride + channels.begin;
    if (filters.data) {
      const P* filter = filters.data + (tap - taps.begin) * filters.stride + channels.begin;
      call_.kernels.depthwise.scatter(corners, {grad, rows.location_stride}, filter);
    } else {
      call_.kernels.widened_taps.scatter(corners, AddressesOf(grad, rows.location_stride), samples,
                                         locations_.count);
    }
  }
}

template class Tile<float>;
template class Tile<double>;

}  // namespace tf_roiops::convolution::cpu
