#include "cc/resizing/cpu/taps.h"

#include <algorithm>
#include <utility>

namespace tf_roiops::resizing::cpu {
namespace {

template <class P>
TapLists<P> ForwardTaps(const AxisRule<P>& rule) {
  TapLists<P> lists;
  lists.sums.reserve(rule.outputs + 1);
  for (int output = 0; output < rule.outputs; ++output) {
    const Window<P> window = rule.WindowOf(output);
    const size_t first = lists.taps.size();
    double total = 0;
    for (int pixel = window.pixels.begin; pixel < window.pixels.end; ++pixel) {
      const P weight = rule.Weight(window, pixel);
      if (weight != 0) lists.taps.push_back({pixel, weight});
      total += weight;
    }
    for (size_t i = first; rule.antialias && i < lists.taps.size(); ++i)
      lists.taps[i].weight /= total;
    lists.EndSum(output);
  }
  return lists;
}

// A counting sort by pixel.
template <class P>
TapLists<P> Transposed(const TapLists<P>& lists, int pixels) {
  TapLists<P> result{std::vector<Sum>(pixels + 1), lists.taps};
  for (const Tap<P>& tap : lists.taps) ++result.sums[tap.index + 1].end;
  int64_t before = 0;
  for (int pixel = 0; pixel < pixels; ++pixel) {
    // Each list's end starts at its beginning, and moves on as the list is filled.
    Sum& sum = result.sums[pixel + 1];
    before += std::exchange(sum, {pixel, before}).end;
  }
  for (int output = 0; output < lists.count(); ++output) {
    for (const Tap<P>* tap = lists.begin(output); tap != lists.end(output); ++tap)
      result.taps[result.sums[tap->index + 1].end++] = {output, tap->weight};
  }
  return result;
}

}  // namespace

template <class P>
AxisTaps<P>::AxisTaps(const AxisRule<P>& rule, bool transposed)
    : TapLists<P>(transposed ? Transposed(ForwardTaps(rule), rule.inputs) : ForwardTaps(rule)),
      used_before((transposed ? rule.outputs : rule.inputs) + 1) {
  for (const Tap<P>& tap : this->taps) used_before[tap.index] = 1;
  for (size_t pixel = 0; pixel < used_before.size(); ++pixel) {
    if (std::exchange(used_before[pixel], used.size())) used.push_back(pixel);
  }
}

template <class P>
Span AxisTaps<P>::Read(Span outputs) const {
  Span pixels{int(used_before.size()), 0};
  for (int output = outputs.begin; output < outputs.end; ++output) {
    const Tap<P>*first = this->begin(output), *stop = this->end(output);
    if (first != stop)
      pixels = {Min(pixels.begin, first->index), Max(pixels.end, stop[-1].index + 1)};
  }
  return pixels.empty() ? Span{0, 0} : pixels;
}

bool RowBox::operator==(const RowBox& other) const {
  const auto same = [](Span a, Span b) { return a.begin == b.begin && a.end == b.end; };
  return images == other.images && std::equal(along, along + 2, other.along, same);
}

template <class P>
void RowTaps<P>::Build(const Problem<P>& problem, const AxisTaps<P>* axes, const RowBox& box,
                       bool compact) {
  const AxisTaps<P>&deep = axes[kDepth], &high = axes[kHeight];
  // The places in each axis' `used` of the pixels that the box reads.
  Span places[2];
  for (const int axis : {kDepth, kHeight}) {
    const Span pixels = axes[axis].Read(box.along[axis]);
    places[axis] = {axes[axis].used_before[pixels.begin], axes[axis].used_before[pixels.end]};
  }
  const auto number = [](const int* size, int image, int z, int y) {
    return (image * size[kDepth] + z) * size[kHeight] + y;
  };
  const int compact_size[] = {places[kDepth].size(), places[kHeight].size()};
  const auto source = [&](int image, int z, int y) {
    if (!compact) return number(problem.from_size, image, z, y);
    return number(compact_size, image, deep.used_before[z] - places[kDepth].begin,
                  high.used_before[y] - places[kHeight].begin);
  };
  this->sums.resize(1);
  this->taps.clear();
  rows.clear();
  for (int image = 0; image < box.images; ++image) {
    for (int z = places[kDepth].begin; compact && z < places[kDepth].end; ++z) {
      for (int y = places[kHeight].begin; y < places[kHeight].end; ++y)
        rows.push_back(number(problem.from_size, image, deep.used[z], high.used[y]));
    }
    for (int z = box.along[kDepth].begin; z < box.along[kDepth].end; ++z) {
      for (int y = box.along[kHeight].begin; y < box.along[kHeight].end; ++y) {
        for (const Tap<P>* a = deep.begin(z); a != deep.end(z); ++a) {
          for (const Tap<P>* b = high.begin(y); b != high.end(y); ++b)
            this->taps.push_back({source(image, a->index, b->index), a->weight * b->weight});
        }
        const int row = number(problem.to_size, image, z, y);
        this->EndSum(compact ? row : int(rows.size()));
        if (!compact) rows.push_back(row);
      }
    }
  }
}

template struct AxisTaps<float>;
template struct AxisTaps<double>;
template struct RowTaps<float>;
template struct RowTaps<double>;

}  // namespace tf_roiops::resizing::cpu
