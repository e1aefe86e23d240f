#include "cc/resizing/cpu/plan.h"

#include <cmath>

namespace tf_roiops::resizing::cpu {
namespace {

// In elements: the rows between the two steps, which should stay in the second-level cache, ...
constexpr double kBetween = 64 << 10;
// ... a tile's piece of one row, which must be long for the memory to stream it, ...
constexpr double kStrip = 3072;
// ... and a tile's share of the larger tensor, so that threads have tasks to share.
constexpr double kLargestTile = 256 << 10;
// The part of a row that one output stands for, beyond which a group's copy would be huge.
constexpr double kLongestInterleaved = 4096;

// A rough count of cycles, for vectors of eight.
double BlendCycles(double sums, double taps, double length) {
  const double vectors = std::ceil(length / 8);
  return sums * (4 + vectors) + taps * (1.5 + 0.6 * vectors);
}

int Within(double wanted, double most) { return Clamp(wanted, 1., most); }

// Shrinks a piece of `whole` until all pieces are about equal.
int Evened(int piece, int whole) { return CeilDiv(whole, CeilDiv(whole, piece)); }

}  // namespace

template <class P>
Plan::Plan(const Problem<P>& problem, const AxisTaps<P>* axes) {
  const double channels = problem.channels;
  double taps[kAxes], used[kAxes], to[kAxes];
  for (int axis = 0; axis < kAxes; ++axis) {
    taps[axis] = axes[axis].taps.size();
    used[axis] = axes[axis].used.size();
    to[axis] = problem.to_size[axis];
  }
  const double from_row = problem.from_size[kWidth] * channels, to_row = to[kWidth] * channels;
  const double rows_read = used[kDepth] * used[kHeight], rows_written = to[kDepth] * to[kHeight];

  const double direct = BlendCycles(to[kWidth], taps[kWidth], channels);
  const double grouped =
      BlendCycles(to[kWidth], taps[kWidth], kGroup * channels) / kGroup + (from_row + to_row) * 0.4;
  interleaved =
      problem.channels < kGroup && grouped < direct && from_row <= kLongestInterleaved * to[kWidth];
  const double along = interleaved ? grouped : direct;
  const auto across = [&](double length) {
    return BlendCycles(rows_written, taps[kDepth] * taps[kHeight], length);
  };
  const double along_first = rows_read * along + across(to_row);
  const double across_first = across(from_row) + rows_written * along;
  order = along_first <= across_first ? Order::kAlongFirst : Order::kAcrossFirst;
  cycles = Min(along_first, across_first);
  if (!problem.Changes(kWidth)) order = Order::kAcrossOnly;

  // How many pixels a tile keeps between the steps, for each of its outputs along an axis.
  const bool keeps_rows_read = order == Order::kAlongFirst;
  const double columns_kept = order == Order::kAcrossFirst ? from_row / to_row : 1;
  // Neighbouring tiles both work on the pixels that they share, so a tile is several windows long.
  const auto window = [&](int axis) { return taps[axis] / to[axis]; };
  const double least_strip = order == Order::kAcrossFirst ? 8 * window(kWidth) : 1;
  const double strip = Max(kStrip / channels, least_strip) / columns_kept;
  size[kWidth] = Evened(Within(1.5 * strip, to[kWidth]), to[kWidth]);
  const double kept_row = size[kWidth] * columns_kept * channels;
  const int least_rows = interleaved || keeps_rows_read ? kGroup : 1;
  const double rows = Within(kBetween / kept_row / least_rows, kMaxSide) * least_rows;

  // A row of outputs stands for this many elements of the larger tensor.
  const double row_weight =
      Max(rows_read * from_row / rows_written, to_row) * size[kWidth] / to[kWidth];
  double most_rows = Max<double>(kLargestTile / row_weight, interleaved ? kGroup : 1);
  if (keeps_rows_read) {
    // How many outputs need no more than so many pixels.
    const auto fitting = [&](int axis, double pixels) {
      if (pixels >= used[axis]) return to[axis];
      return Max(pixels - window(axis), window(axis)) * to[axis] / used[axis];
    };
    const double depth = Min(used[kDepth], 2 * window(kDepth));
    size[kDepth] = Within(fitting(kDepth, depth), Min(to[kDepth], most_rows));
    size[kHeight] = Within(fitting(kHeight, rows / Max(depth, 1.)),
                           Min(to[kHeight], std::ceil(most_rows / size[kDepth])));
  } else {
    most_rows = Within(Min(most_rows, rows) / least_rows, kMaxSide) * least_rows;
    size[kHeight] = Within(most_rows, to[kHeight]);
    size[kDepth] = Within(most_rows / size[kHeight], to[kDepth]);
  }
  // Small images share a tile. Their rows are numbered in 32 bits.
  const double all_rows =
      Max<double>(problem.from_size[kDepth] * problem.from_size[kHeight], rows_written);
  const double fit =
      Min(most_rows / rows_written, rows / (keeps_rows_read ? rows_read : rows_written));
  images = Within(Min(fit, kMaxCount / all_rows), Min<double>(problem.images, 64));
}

template Plan::Plan(const Problem<float>&, const AxisTaps<float>*);
template Plan::Plan(const Problem<double>&, const AxisTaps<double>*);

}  // namespace tf_roiops::resizing::cpu
