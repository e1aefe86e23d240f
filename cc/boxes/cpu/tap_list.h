// Turns the samples of bins into taps: one weight for each pixel, however many samples touch it.
#pragma once

#include <vector>

#include "cc/boxes/core/rotated_bins.h"
#include "cc/boxes/cpu/call.h"

namespace tf_roiops::boxes::cpu {

// The taps of several bins, one bin after another.
template <class P>
class TapList {
 public:
  void Clear() { starts_.resize(1); }
  const Tap<P>* taps() const { return taps_.data(); }
  const int* starts() const { return starts_.data(); }

  int size() const { return starts_.back(); }

  // Adds a bin's taps along one axis, leaving out pixels beyond the layout's window. With `slopes`,
  // a tap gets the derivative of its weight with respect to the position, in place of the weight.
  void AddComb(const Comb<P>& comb, int size, const Layout& layout, int axis, int cell,
               bool slopes = false) {
    const Span samples = comb.Near(layout.window[axis]);
    if (samples.empty()) return Close(0, layout, axis, cell);
    const auto lerp_at = [&](int sample) { return LerpClamped(comb.Position(sample), size); };
    const auto share = [&](const Lerp<P>& lerp, int side) {
      return (slopes ? lerp.slope[side] : lerp.weight[side]) * comb.weight;
    };
    if (std::fabs(comb.length) > 2 * comb.divisions) {  // Too far apart to share a pixel.
      Tap<P>* tap = Room(2 * samples.size());
      for (int sample = samples.begin; sample < samples.end; ++sample) {
        const Lerp<P> lerp = lerp_at(sample);
        *tap++ = {lerp.pixel[0], share(lerp, 0)};
        *tap++ = {lerp.pixel[1], share(lerp, 1)};
      }
      return Close(2 * samples.size(), layout, axis, cell);
    }
    const int first = lerp_at(samples.begin).pixel[0], last = lerp_at(samples.end - 1).pixel[0];
    const int low = Min(first, last), count = Max(first, last) + 2 - low;
    Tap<P>* tap = Room(count);
    for (int i = 0; i < count; ++i) tap[i] = {low + i, 0};
    for (int sample = samples.begin; sample < samples.end; ++sample) {
      const Lerp<P> lerp = lerp_at(sample);
      tap[lerp.pixel[0] - low].weight += share(lerp, 0);
      tap[lerp.pixel[1] - low].weight += share(lerp, 1);
    }
    Close(count, layout, axis, cell);
  }

  // Adds a bin of whole pixels, which weigh the same.
  void AddPixels(Span pixels, const Layout& layout, int axis, int cell) {
    const Span kept = pixels.Within(layout.window[axis]);
    const int count = Max(kept.size(), 0);
    Tap<P>* tap = Room(count);
    for (int i = 0; i < count; ++i) {
      tap[i] = {layout.Offset(axis, kept.begin + i, cell), P(1) / pixels.size()};
    }
    starts_.push_back(size() + count);
  }

  // Adds a bin of a rotated box. It is not separable, so each tap's offset and weight cover both
  // axes. `reach_y` and `reach_x` must include all pixels of the bin.
  void AddRotated(const RotatedBins<P>& bins, const Comb<P>& rows, const Comb<P>& columns,
                  Span reach_y, Span reach_x, const Layout& layout) {
    const Span ys = reach_y.Within(layout.window[kY]), xs = reach_x.Within(layout.window[kX]);
    if (ys.empty() || xs.empty()) return starts_.push_back(size());
    const auto for_each_corner = [&](auto visit) {
      bins.ForEachSample(rows, columns, ys, xs, [&](const Lerp<P>& y, const Lerp<P>& x) {
#pragma GCC unroll 4
        for (int corner = 0; corner < 4; ++corner) {
          const int row = y.pixel[corner / 2], column = x.pixel[corner % 2];
          if (!ys.Contains(row) || !xs.Contains(column)) continue;
          visit(row, column, y.weight[corner / 2] * x.weight[corner % 2]);
        }
      });
    };
    const auto offset = [&](int y, int x) {
      return layout.Offset(kY, y, 0) + layout.Offset(kX, x, 0);
    };
    const P weight = rows.weight * columns.weight;
    // Sparse samples are listed corner by corner, and dense ones are merged in a grid of pixels.
    // The choice ignores the window, so that the sums do not depend on how the map is tiled.
    const int64_t corners = int64_t{4} * rows.inside.size() * columns.inside.size();
    int count = 0;
    if (int64_t{reach_y.size()} * reach_x.size() > 2 * corners) {
      Tap<P>* tap = Room(corners);
      for_each_corner(
          [&](int y, int x, P share) { tap[count++] = {offset(y, x), share * weight}; });
    } else {
      Tap<P>* tap = Room(int64_t{ys.size()} * xs.size());
      grid_.assign(int64_t{ys.size()} * xs.size(), 0);
      for_each_corner([&](int y, int x, P share) {
        grid_[(y - ys.begin) * xs.size() + x - xs.begin] += share;
      });
      const P* merged = grid_.data();
      for (int y = ys.begin; y < ys.end; ++y) {
        for (int x = xs.begin; x < xs.end; ++x, ++merged) {
          tap[count] = {offset(y, x), *merged * weight};
          count += *merged != 0;
        }
      }
    }
    starts_.push_back(size() + count);
  }

 private:
  Tap<P>* Room(int64_t count) {
    if (size() + count > kMaxCount) throw std::bad_alloc();
    if (size() + count > static_cast<int64_t>(taps_.size())) taps_.resize(size() + count + 64);
    return taps_.data() + size();
  }

  // Ends a bin of `count` taps. Turns their pixel numbers into offsets, and drops the taps that
  // have no weight or lie outside the window.
  void Close(int count, const Layout& layout, int axis, int cell) {
    Tap<P>* tap = taps_.data() + size();
    const Span window = layout.window[axis];
    const int64_t origin = layout.Offset(axis, 0, cell), stride = layout.pixel_stride[axis];
    int kept = 0;
    for (int i = 0; i < count; ++i) {
      const Tap<P> raw = tap[i];
      tap[kept] = {origin + raw.offset * stride, raw.weight};
      kept += (raw.offset >= window.begin) & (raw.offset < window.end) & (raw.weight != 0);
    }
    starts_.push_back(size() + kept);
  }

  std::vector<Tap<P>> taps_;
  std::vector<int> starts_{0};
  std::vector<P> grid_;
};

}  // namespace tf_roiops::boxes::cpu
