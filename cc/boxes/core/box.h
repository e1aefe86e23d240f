// Reads one box, in any layout, and places it on its map.
#pragma once

#include <cmath>

#include "cc/boxes/core/problem.h"

namespace tf_roiops::boxes {

enum class BoxState : int8_t { kPadding, kGood, kBadCounts, kBadImage, kBadLevel, kBadCoordinate };

// A box on its map, in that map's pixels. For a rotated box, `start` is its centre.
template <class P>
struct Box {
  BoxState state;
  int8_t level;
  int image;
  P start[2], extent[2];
  P cosine, sine;

  TF_ROIOPS_INLINE bool good() const { return state == BoxState::kGood; }
  TF_ROIOPS_INLINE bool bad() const { return state > BoxState::kGood; }
};

// The length of the boxes' axis, [K] or the N of [B, N], less any padding that XLA added.
TF_ROIOPS_INLINE int RealBoxCount(const BoxProblem& problem) {
  const int bound = problem.rows_per_image ? problem.rows_per_image : problem.padded_count;
  if (!problem.real_count.present) return bound;
  return static_cast<int>(Clamp<int64_t>(problem.real_count[0], 0, bound));
}

// Turns boxes_per_image into where each image's boxes end, and says whether the counts fit.
TF_ROIOPS_INLINE bool SumCounts(const BoxProblem& problem, int* ends) {
  const bool padded = problem.rows_per_image > 0;
  const int total = RealBoxCount(problem);
  int sum = 0;
  for (int image = 0; image < problem.images; ++image) {
    const int64_t count = problem.boxes_per_image[image];
    if (count < 0 || count > (padded ? total : total - sum)) return false;
    ends[image] = sum += static_cast<int>(count);
  }
  return padded || sum == total;
}

// The index of a box's image, or -1 for padding. For a bad input it may be fractional or out of
// range.
template <class P>
TF_ROIOPS_INLINE double ImageOf(const BoxProblem& problem, const int* ends, int index) {
  const int row = problem.rows_per_image ? index % problem.rows_per_image : index;
  if (row >= RealBoxCount(problem)) return -1;
  if (problem.rows_per_image) {
    const int image = index / problem.rows_per_image;
    return problem.boxes_per_image.present && row >= problem.boxes_per_image[image] ? -1 : image;
  }
  if (problem.box_indices.present) return static_cast<double>(problem.box_indices[index]);
  if (problem.boxes_per_image.present) {
    return FirstWhere({0, problem.images}, [=](int image) { return ends[image] > index; });
  }
  if (!problem.index_column) return 0;
  return static_cast<const P*>(problem.boxes)[int64_t{index} * problem.columns];
}

template <class P>
TF_ROIOPS_INLINE const P* CoordinatesOf(const BoxProblem& problem, int index) {
  return static_cast<const P*>(problem.boxes) + int64_t{index} * problem.columns +
         problem.index_column;
}

template <class P>
TF_ROIOPS_INLINE int LevelBySize(const BoxProblem& problem, const P* row) {
  const P area = problem.kind == BoxKind::kRoiAlignRotated ? row[2] * row[3]
                                                           : (row[2] - row[0]) * (row[3] - row[1]);
  if (problem.levels == 1 || !(area > 0)) return 0;
  const P octaves = std::log2(std::sqrt(area) / problem.canonical_size);
  const P level = static_cast<P>(problem.canonical_map) + octaves + P(1e-6);
  return static_cast<int>(Clamp(level, P(0), static_cast<P>(problem.levels - 1)));
}

// Where the ops differ: how a box's two coordinates along an axis become a start and an extent.
template <class P>
TF_ROIOPS_INLINE void Place(const BoxOptions& options, P scale, P first, P second, P& start,
                            P& extent) {
  const P shift = options.aligned ? P(0.5) : P(0);
  switch (options.kind) {
    case BoxKind::kRoiAlign:
    case BoxKind::kPsRoiAlign:
    case BoxKind::kRoiAlignRotated:
      start = first * scale - shift;
      extent = second * scale;
      if (options.kind != BoxKind::kRoiAlignRotated) extent = (extent - shift) - start;
      if (!options.aligned) extent = Max(extent, P(1));
      return;
    case BoxKind::kRoiPool:
      start = std::round(first * scale);
      extent = Max(std::round(second * scale) - start + 1, P(1));
      return;
    case BoxKind::kPsRoiPool:
      if (options.convention == Convention::kTorchvision) {
        start = std::round(first * scale);
        extent = Max(std::round(second * scale) - start, P(1));
      } else {
        start = std::round(first) * scale;
        extent = Max((std::round(second) + 1) * scale - start, P(0.1));
      }
      return;
    case BoxKind::kDeformPsRoiPool:
      start = std::round(first) * scale - P(0.5);
      extent = Max((std::round(second) + 1) * scale - P(0.5) - start, P(0.1));
      return;
  }
}

// `ends` is from SumCounts, if there is a boxes_per_image.
template <class P>
TF_ROIOPS_INLINE Box<P> ReadBox(const BoxProblem& problem, const int* ends, int index) {
  Box<P> box{};
  const double image = ImageOf<P>(problem, ends, index);
  if (image == -1) return box;
  box.state = BoxState::kBadImage;
  if (!(image >= 0 && image < problem.images) || static_cast<int>(image) != image) return box;
  box.image = static_cast<int>(image);

  const P* coordinates = CoordinatesOf<P>(problem, index);
  const int64_t level =
      problem.box_levels.present ? problem.box_levels[index] : LevelBySize(problem, coordinates);
  box.state = BoxState::kBadLevel;
  if (level < 0 || level >= problem.levels) return box;
  box.level = static_cast<int8_t>(level);

  const P scale = problem.scales[level];
  box.state = BoxState::kBadCoordinate;
  for (int column = 0; column < 4; ++column) {
    if (!(std::fabs(coordinates[column] * scale) <= kMaxCoordinate)) return box;
  }
  if (problem.kind == BoxKind::kRoiAlignRotated) {
    if (!IsFinite(coordinates[4])) return box;
    const double angle = coordinates[4] * problem.angle_scale;
    box.cosine = static_cast<P>(std::cos(angle));
    box.sine = static_cast<P>(std::sin(angle));
  }
  Place(problem, scale, coordinates[1], coordinates[3], box.start[kY], box.extent[kY]);
  Place(problem, scale, coordinates[0], coordinates[2], box.start[kX], box.extent[kX]);
  box.state = BoxState::kGood;
  return box;
}

}  // namespace tf_roiops::boxes
