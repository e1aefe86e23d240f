// Matches anchors with targets on the CPU, and never holds the table of their pairs.
//
// A task owns a tile of 128 consecutive anchors of one image. It lays them out so that a vector
// holds anchors, and compares them with each target in turn. Consecutive anchors are neighbours, so
// most targets miss the tile's bounds and are skipped.
//
// With best_anchors, an earlier pass over the same tiles finds each target's highest IoU.
#include "cc/core/error.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/matching/cpu/passes.h"
#include "cc/matching/cpu/simd/overlaps.h"

namespace tf_roiops::matching::cpu {
namespace {

// Fills the tile, and calls visit(index, target) for each real target that may overlap it.
template <class P, class Visit>
void ForNearTargets(const AnchorMatching<P>& problem, const Rectangle<P>* targets, int64_t image,
                    int first, AnchorTile<P>& tile, const Visit& visit) {
  Rectangle<P> bounds{INFINITY, INFINITY, -INFINITY, -INFINITY, 0};
  for (int i = 0; i < kTileAnchors; ++i) {
    const auto box =
        first + i < problem.anchors ? problem.Anchor(image, first + i) : Rectangle<P>{};
    tile.left[i] = box.left, tile.top[i] = box.top, tile.right[i] = box.right;
    tile.bottom[i] = box.bottom, tile.area[i] = box.area;
    tile.best[i] = tile.target[i] = tile.is_claimed[i] = 0;
    if (!(box.area > 0)) continue;
    bounds = {Min(bounds.left, box.left), Min(bounds.top, box.top), Max(bounds.right, box.right),
              Max(bounds.bottom, box.bottom), 0};
  }
  for (int index = 0, count = problem.RealTargets(image); index < count; ++index) {
    const Rectangle<P>& box = targets[index];
    const bool is_near = box.left < bounds.right && box.right > bounds.left &&
                         box.top < bounds.bottom && box.bottom > bounds.top;
    if (is_near && box.area > 0) visit(index, box);
  }
}

}  // namespace

template <class P>
void MatchAnchors(const AnchorMatching<P>& problem, int32_t* result, const ThreadPool& pool) {
  std::vector<Rectangle<P>> targets(problem.has_own_targets ? problem.images * problem.targets
                                                            : problem.targets);
  const int64_t stride = problem.has_own_targets * problem.targets;
  for (int64_t image = 0; image < problem.images; ++image) {
    if (problem.RealTargets(image) >= 0) continue;
    Refuse("boxes_per_image must be from 0 to the ", problem.targets, " targets, got ",
           problem.counts[image], " for image ", image);
  }
  for (size_t i = 0; i < targets.size(); ++i)
    targets[i] = Rectangle<P>::Read(problem.target_rows + 4 * i);

  const auto kernels =
      ActiveMicrokernels<OverlapKernels<P>>(sizeof(P) == 8 ? DType::kFloat64 : DType::kFloat32);
  const int64_t tiles = CeilDiv(problem.anchors, kTileAnchors);
  const ThreadPool helpers =
      pool.For(2.0 * problem.images * problem.anchors * (problem.targets + 20));
  const auto for_tiles = [&](const auto& run) {
    helpers.ParallelRuns(problem.images * tiles, [&](int64_t task, int64_t end, int worker) {
      AnchorTile<P> tile;
      for (; task < end; ++task) run(task / tiles, int(task % tiles * kTileAnchors), tile, worker);
    });
  };

  // Each worker has its own maxima, and the first worker's then take in the others'.
  const int64_t count = problem.best_anchors ? problem.images * problem.targets : 0;
  std::vector<P> highest(helpers.threads() * count);
  if (count) {
    for_tiles([&](int64_t image, int first, AnchorTile<P>& tile, int worker) {
      P* own = highest.data() + worker * count + image * problem.targets;
      ForNearTargets(
          problem, targets.data() + image * stride, image, first, tile,
          [&](int i, const auto& box) { own[i] = Max(own[i], kernels.highest(tile, box)); });
    });
    for (size_t i = count; i < highest.size(); ++i)
      highest[i % count] = Max(highest[i % count], highest[i]);
  }

  for_tiles([&](int64_t image, int first, AnchorTile<P>& tile, int) {
    ForNearTargets(problem, targets.data() + image * stride, image, first, tile,
                   [&](int i, const auto& box) {
                     const P claimed = count ? highest[image * problem.targets + i] : 0;
                     kernels.update(tile, box, i, claimed > 0 ? claimed : -1);
                   });
    const int real = problem.RealTargets(image), size = Min(problem.anchors - first, kTileAnchors);
    int32_t* labels = result + image * problem.anchors + first;
    for (int i = 0; i < size; ++i) {
      labels[i] = problem.Label(tile.target[i], tile.best[i], tile.is_claimed[i], real);
    }
  });
}

template void MatchAnchors(const AnchorMatching<float>&, int32_t*, const ThreadPool&);
template void MatchAnchors(const AnchorMatching<double>&, int32_t*, const ThreadPool&);

}  // namespace tf_roiops::matching::cpu
