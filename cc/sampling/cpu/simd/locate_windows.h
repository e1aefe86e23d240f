// The thin path's `locate`: turns the stencils of a chunk into windows that lie wholly on the map.
#pragma once

#include "cc/cpu/simd/reduce.h"
#include "cc/cpu/simd/shuffle.h"
#include "cc/sampling/cpu/simd/stencil_kinds.h"
#include "cc/sampling/cpu/simd/windows.h"

namespace tf_roiops::sampling::cpu {
namespace {

// The kTaps neighbouring pixels that a window has along one axis.
template <class P, int kTaps>
struct WindowAxis {
  using Int = typename AllLanes<P>::Int;
  // The first of them, times the axis' stride.
  Int start;
  // -1 where the sample reads the pixel, and otherwise 0.
  Int used[kTaps];
  Vector<P> weight[kTaps], slope[kTaps];

  // For taps that are all on the map, which are the window as they are.
  TF_ROIOPS_INLINE void CopyTaps(const AxisTaps<AllLanes<P>, kTaps>& taps) {
    start = taps.offset[0];
    TF_ROIOPS_UNROLL
    for (int slot = 0; slot < kTaps; ++slot) {
      used[slot] = Int{} - 1;
      weight[slot] = taps.weight[slot];
      slope[slot] = taps.slope[slot];
    }
  }

  // For any taps. Slides the window onto the map, and gives each of its pixels the sum of the
  // weights and slopes of the taps that read it. Clamping or reflection may send several taps to
  // one pixel.
  TF_ROIOPS_INLINE void SlideOntoMap(const AxisTaps<AllLanes<P>, kTaps>& taps,
                                     const AxisFrame<P, int>& frame) {
    typedef uint32_t Unsigned __attribute__((vector_size(sizeof(Int))));
    Unsigned least =
        Unsigned{} + uint32_t(Max(static_cast<int>(frame.size) - kTaps, 0) * frame.stride);
    TF_ROIOPS_UNROLL
    for (const Int offset : taps.offset)
      least = Unsigned(offset) < least ? Unsigned(offset) : least;
    start = Int(least);
    if constexpr (kTaps == 4) {
      // Millions of pixels from the map, rounding may leave reflected taps far apart. Only the
      // second tap has any weight there, so the window must include that one.
      const Int nearest = taps.offset[1] - 3 * frame.stride;
      start = start < nearest ? nearest : start;
    }
    TF_ROIOPS_UNROLL
    for (int slot = 0; slot < kTaps; ++slot) {
      used[slot] = Int{};
      // 0, or NaN if the coordinate is not finite.
      weight[slot] = slope[slot] = taps.weight[0] * 0;
      TF_ROIOPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const Int here = taps.offset[tap] == start + slot * frame.stride;
        const Mask<P> wide = __builtin_convertvector(here, Mask<P>);
        used[slot] |= here;
        weight[slot] += Vector<P>(Mask<P>(taps.weight[tap]) & wide);
        slope[slot] += Vector<P>(Mask<P>(taps.slope[tap]) & wide);
      }
    }
  }
};

// Stores a vector of windows. The axes after the first are combined into the rows.
template <class S, bool kSlopes, class P>
TF_ROIOPS_INLINE void StoreWindows(const WindowAxis<P, S::kTaps>* axis, int depth,
                                   Windows<P>& windows, int at) {
  using Int = typename S::Int;
  Int pixel = axis[0].start + axis[1].start, columns{}, used{};
  if constexpr (S::kAxes == 3) pixel += axis[2].start;
  typedef uint32_t Unsigned __attribute__((vector_size(sizeof(Int))));
  StoreBits(windows.pixel + at, pixel);
  StoreBits(windows.element + at, Unsigned(pixel) * uint32_t(depth));
  TF_ROIOPS_UNROLL
  for (int slot = 0; slot < S::kTaps; ++slot) {
    columns |= axis[0].used[slot] & 1 << slot;
    Store(windows.column_weight[slot] + at, axis[0].weight[slot]);
    if (kSlopes) Store(windows.column_slope[slot] + at, axis[0].slope[slot]);
  }
  TF_ROIOPS_UNROLL
  for (int row = 0; row < S::kCorners / S::kTaps; ++row) {
    const int y = row % S::kTaps, z = row / S::kTaps;
    Int on_map = axis[1].used[y];
    Vector<P> weight = axis[1].weight[y], slope = axis[1].slope[y];
    if constexpr (S::kAxes == 3) {
      if (kSlopes) Store(windows.row_slope[1][row] + at, weight * axis[2].slope[z]);
      on_map &= axis[2].used[z];
      weight *= axis[2].weight[z];
      slope *= axis[2].weight[z];
    }
    used |= (columns & on_map) << row * S::kTaps;
    Store(windows.row_weight[row] + at, weight);
    if (kSlopes) Store(windows.row_slope[0][row] + at, slope);
  }
  StoreBits(windows.used + at, used);
}

// Prefetches the windows of a vector of samples. Neighbouring samples mostly share cache lines, so
// every fourth or eighth is enough. If the samples lie close together, the warp is probably smooth
// and will read the rows below next, at a slant that the processor does not foresee. So this then
// also prefetches the pixels `prefetch_ahead` further on.
template <int kRows, class P>
TF_ROIOPS_INLINE void Fetch(const WindowShape<P>& shape, const void* image, const uint32_t* pixels,
                            int prefetch_ahead) {
  const int64_t pixel_bytes = shape.depth * shape.element_bytes;
  const bool together = pixels[kLanes<P> - 1] - pixels[0] + prefetch_ahead < 2u * prefetch_ahead;
  for (int lane = 0; lane < kLanes<P>; lane += (pixel_bytes > 4 ? 4 : 8)) {
    const uintptr_t first = reinterpret_cast<uintptr_t>(image) + pixels[lane] * pixel_bytes;
    const auto at = [&](int64_t offset) TF_ROIOPS_LAMBDA {
      return reinterpret_cast<const void*>(first + offset * pixel_bytes);
    };
    TF_ROIOPS_UNROLL
    for (int row = 0; row < kRows; ++row) __builtin_prefetch(at(shape.row_offsets[row]));
    if (together)
      __builtin_prefetch(at(int64_t{shape.row_offsets[kRows - 1]} + prefetch_ahead), 0, 2);
  }
}

// Prefetches the part that belongs to the vector that starts at sample `at`.
template <class P>
TF_ROIOPS_INLINE void FetchVector(ToPrefetch part, int64_t at) {
  if (!part.data) return;
  const uintptr_t first = uintptr_t(part.data) + at * part.sample_bytes;
  for (int byte = 0; byte < kLanes<P> * part.sample_bytes; byte += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(first + byte));
}

// Reads the positions of the vector that starts at sample `at`. Prefetches the output's gradient
// for these samples, and the positions a chunk further on.
template <int kAxes, class P>
TF_ROIOPS_INLINE void LoadPositions(const WindowChunk<P>& chunk, int64_t at,
                                    Vector<P>* coordinates) {
  const P* from = chunk.positions + at * kAxes;
  LoadTuples<kAxes>(from, chunk.positions_end, coordinates);
  const uintptr_t ahead = uintptr_t(from) + kWindowsInChunk * kAxes * sizeof(P);
  __builtin_prefetch(reinterpret_cast<const void*>(ahead));
  __builtin_prefetch(reinterpret_cast<const void*>(ahead + 64));
  FetchVector<P>(chunk.grad, at);
}

// Skips vectors, from sample `at` on, while all of their samples are too far from the map to read
// it. Returns where it stopped. A coordinate that is not finite must give NaN, so it stops there
// too.
template <class S, class P>
TF_ROIOPS_INLINE int SkipOffMap(const AxisFrame<Vector<P>, typename S::Int>* frames,
                                const WindowChunk<P>& chunk, int at, int count) {
  // How far a sample's taps may lie from it, in pixels.
  constexpr P kReach = S::kTaps == 4 ? 2 : 1;
  for (; at < count; at += kLanes<P>) {
    Vector<P> coordinates[S::kAxes], nan_if_bad{};
    LoadPositions<S::kAxes>(chunk, at, coordinates);
    Mask<P> near = Mask<P>{} - 1;
    TF_ROIOPS_UNROLL
    for (int i = 0; i < S::kAxes; ++i) {
      const Vector<P> position = frames[i].Position(coordinates[i]);
      near &= (position >= -kReach) & (position <= frames[i].size + (kReach - 1));
      nan_if_bad += coordinates[i] - coordinates[i];
    }
    if (NegativeLanes(near | (nan_if_bad != 0))) break;
    FetchVector<P>(chunk.result, at);
  }
  return at;
}

// kPlain: the rule is bilinear with zeros around the map. That is the commonest, and fixing it here
// removes the tests of the rule from the loop. kSlopes: the weights' slopes are stored too.
template <class S, bool kPlain, bool kSlopes, class P>
void LocateWith(const WindowShape<P>& given, const WindowChunk<P> chunk, Windows<P>& windows) {
  using Int = typename S::Int;
  using Taps = AxisTaps<AllLanes<P>, S::kTaps>;
  const WindowShape<P> shape = given;
  const Rule rule = kPlain ? Rule{Interpolation::kLinear, Border::kZeros, false} : shape.rule;
  const int count = windows.count, width = kPlain || S::kCorners != 4 ? 0 : shape.flow_width;
  const void* image = chunk.image;
  const int prefetch_ahead = shape.prefetch_ahead;
  int row = width ? chunk.first_query / width : 0, column = width ? chunk.first_query % width : 0;
  AxisFrame<Vector<P>, Int> frames[S::kAxes];
  TF_ROIOPS_UNROLL
  for (int i = 0; i < S::kAxes; ++i) {
    const AxisFrame<P, int>& frame = shape.frame[i];
    frames[i] = {Broadcast(frame.shift), Broadcast(frame.scale), Broadcast(frame.origin),
                 Broadcast(frame.size), Int{} + (i ? frame.stride : 1)};
  }
  // The middle of each axis, and how far from it a sample is well inside the map.
  Vector<P> middle[S::kAxes], room[S::kAxes];
  TF_ROIOPS_UNROLL
  for (int i = 0; i < S::kAxes; ++i) {
    middle[i] = (frames[i].size - 1) / 2;
    room[i] = Taps::Clearance(middle[i], frames[i].size);
  }
  windows.stretch_count = 0;
  int begin = 0;
  const auto end_stretch = [&](int at) TF_ROIOPS_LAMBDA {
    if (begin < at) windows.stretches[windows.stretch_count++] = {begin, at};
  };
  for (int at = 0; at < count;) {
    Vector<P> coordinates[S::kAxes];
    LoadPositions<S::kAxes>(chunk, at, coordinates);
    // A flow is (y, x), and starts from each sample's own pixel.
    if (width) {
      const Vector<P> y = coordinates[0];
      coordinates[0] = coordinates[1];
      coordinates[1] = y;
      frames[0].origin = Broadcast(P(column)) + LaneIndices<P>();
      frames[1].origin = Broadcast(P(row));
    }
    Mask<P> inside = Mask<P>{} - 1;
    TF_ROIOPS_UNROLL
    for (int i = 0; i < S::kAxes; ++i) {
      const Vector<P> distance = frames[i].Position(coordinates[i]) - middle[i];
      inside &= Max(distance, -distance) < room[i];
    }
    Taps taps;
    WindowAxis<P, S::kTaps> axis[S::kAxes];
    // A vector whose samples are all well inside the map skips the border rule. Reflection cannot
    // be skipped, because it changes a position's rounding even there.
    if (rule.border == Border::kReflect || __builtin_expect(NegativeLanes(~inside) != 0, 0)) {
      // A flow never has zeros around the map, so `at` is a multiple of the lanes here.
      if (rule.border == Border::kZeros && __builtin_expect(!NegativeLanes(inside), 0)) {
        if (const int next = SkipOffMap<S>(frames, chunk, at, count); next > at) {
          end_stretch(at);
          at = begin = next;
          continue;
        }
      }
      TF_ROIOPS_UNROLL
      for (int i = 0; i < S::kAxes; ++i) {
        taps.Locate(rule, frames[i], coordinates[i]);
        axis[i].SlideOntoMap(taps, shape.frame[i]);
      }
      StoreWindows<S, kSlopes>(axis, shape.depth, windows, at);
    } else {
      TF_ROIOPS_UNROLL
      for (int i = 0; i < S::kAxes; ++i) {
        taps.LocateInside(rule, frames[i], frames[i].Position(coordinates[i]));
        axis[i].CopyTaps(taps);
      }
      StoreWindows<S, kSlopes>(axis, shape.depth, windows, at);
    }
    if (image) Fetch<S::kCorners / S::kTaps>(shape, image, windows.pixel + at, prefetch_ahead);
    // For a flow, a vector ends with the image's row. The next vector overwrites the lanes beyond
    // it.
    const int step = width ? Min(kLanes<P>, width - column) : kLanes<P>;
    at += step;
    if (width && (column += step) == width) column = 0, ++row;
  }
  end_stretch(count);
}

template <class P>
void LocateWindows(const WindowShape<P>& shape, const WindowChunk<P>& chunk, Windows<P>& windows) {
  WithStencil<P>(shape.rule, shape.axes, [&](auto kind) TF_ROIOPS_LAMBDA {
    using S = typename decltype(kind)::Type;
    constexpr bool kLinear = S::kTaps == 2, kHasSlopes = S::kTaps > 1;
    const bool plain = shape.rule.border == Border::kZeros;
    const auto run =
        chunk.wants_slopes
            ? (plain ? LocateWith<S, kLinear, kHasSlopes, P> : LocateWith<S, false, kHasSlopes, P>)
            : (plain ? LocateWith<S, kLinear, false, P> : LocateWith<S, false, false, P>);
    run(shape, chunk, windows);
  });
}

}  // namespace
}  // namespace tf_roiops::sampling::cpu
