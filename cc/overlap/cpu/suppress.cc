// Non-maximum suppression, for upright and rotated boxes. A task owns a set, which is usually one
// image. It takes the candidates best first, and keeps each unless a kept box suppresses it.
//
// Take a threshold of 0.5, room for three boxes, and A = (0, 0, 10, 10), B = (1, 0, 11, 10) and C =
// (100, 0, 110, 10), with the scores 0.9, 0.8 and 0.7:
//
// 1. Ranking gives A. Nothing is kept yet, so A is kept, and filed in Neighbours by its place and
//    size.
// 2. Ranking gives B. Neighbours finds A in the same cell of its grid, and a cheap bound cannot
//    rule it out. So the exact IoU is worked out. It is 90 / 110, and B is dropped.
// 3. Ranking gives C. Its cell has no box, so it is kept without any IoU being worked out.
// 4. No candidate is left, and the result is padded to (0, 2, -1).
//
// Candidates are read eight at a time, so that their boxes can be prefetched, but they are decided
// one by one. Here a rank is a box's place in the list of kept boxes.
#include "cc/overlap/core/upright.h"
#include "cc/overlap/cpu/box_list.h"
#include "cc/overlap/cpu/neighbours.h"
#include "cc/overlap/cpu/passes.h"
#include "cc/overlap/cpu/ranking.h"

namespace tf_roiops::overlap::cpu {
namespace {

// In multiply-adds.
constexpr double kWorkPerBox = 1000, kWorkPerScore = 4;

template <class P, class Shape>
class Task {
 public:
  explicit Task(const Suppression<P>& problem)
      : problem_(problem),
        neighbours_(Min(problem.ranked_per_set(), problem.most_kept), problem.iou_threshold,
                    problem.rotated, search_.may_suppress) {}

  void Run(int64_t set, int32_t* result) {
    const int first = set * problem_.ranked_per_set();
    const P* scores = problem_.scores + first;
    if (problem_.class_agnostic) {
      P* maxima = maxima_.Reserve(problem_.boxes_per_set);
      search_.row_maxima(problem_.scores + first * problem_.scores_per_box, problem_.boxes_per_set,
                         problem_.scores_per_box, maxima);
      scores = maxima;
    }
    ranking_.Start(scores, problem_.ranked_per_set(), problem_.score_threshold,
                   int64_t{8} * problem_.most_kept);
    neighbours_.Clear();
    kept_.clear();
    int64_t place = set * problem_.most_kept;
    const int64_t end = place + problem_.most_kept;
    // While one batch is decided, the boxes of the next are on their way from memory.
    Batch batches[2];
    Take(first, batches[0]);
    for (int now = 0; place < end && batches[now].count; now ^= 1) {
      Batch& batch = batches[now];
      Take(first, batches[now ^ 1]);
      for (int i = 0; i < batch.count; ++i) Describe(batch.candidates[i]);
      for (int i = 0; i < batch.count && place < end; ++i) {
        if (Keep(batch.candidates[i]))
          problem_.WriteKept(result, place++, batch.candidates[i].index);
      }
    }
    const int columns = 1 + problem_.scores_classes;
    std::fill(result + place * columns, result + end * columns, -1);
  }

 private:
  struct Kept {
    Shape shape;
    int64_t group;
  };

  struct Candidate {
    int index;
    Shape shape;
    int64_t group;
    Extent extent;
    // Where its search starts, or -1 if it is empty or NaN and so overlaps nothing.
    int home;
  };
  struct Batch {
    static constexpr int kSize = 8;
    Candidate candidates[kSize];
    int count;
  };

  void Take(int first, Batch& batch) {
    batch.count = 0;
    for (int index; batch.count < Batch::kSize && (index = ranking_.Next()) >= 0;) {
      const int candidate = batch.candidates[batch.count++].index =
          problem_.RankedCandidate(first + index);
      __builtin_prefetch(problem_.template RowOf<Shape>(candidate));
    }
  }

  void Describe(Candidate& one) const {
    one.shape = problem_.template ShapeOf<Shape>(one.index);
    one.group = problem_.GroupOf(one.index);
    const Bounds<float> bounds = BoundsOf(one.shape);
    one.extent = {bounds.x - bounds.reach_x, bounds.y - bounds.reach_y, bounds.x + bounds.reach_x,
                  bounds.y + bounds.reach_y, static_cast<float>(one.shape.area())};
    one.home = bounds.reach_x > 0 ? neighbours_.Home(one.extent, one.group) : -1;
  }

  bool Keep(const Candidate& one) {
    if (one.home < 0) return true;
    const auto suppresses = [&](const int32_t* ranks, int count) {
      return AnySuppresses(ranks, count, one.shape, one.group);
    };
    if (neighbours_.Any(one.extent, one.group, one.home, suppresses)) return false;
    neighbours_.Add(one.extent, one.group, kept_.size());
    kept_.push_back({one.shape, one.group});
    return true;
  }

  bool AnySuppresses(const int32_t* ranks, int count, const UprightBox<P>& box,
                     int64_t group) const {
    return std::any_of(ranks, ranks + count, [&](int rank) {
      return kept_[rank].group == group && problem_.Suppresses(IouOf(kept_[rank].shape, box));
    });
  }

  bool AnySuppresses(const int32_t* ranks, int count, const Box<P>& box, int64_t group) {
    pairs_.count = 0;
    for (int i = 0; i < count; ++i) {
      pairs_.own[pairs_.count] = &kept_[ranks[i]].shape;
      pairs_.other[pairs_.count] = &box;
      pairs_.count += kept_[ranks[i]].group == group;
    }
    P ratios[ExtentBlock::kPlaces];
    if (pairs_.count) exact_.ratios(pairs_, ratios);
    return std::any_of(ratios, ratios + pairs_.count,
                       [&](P iou) { return problem_.Suppresses(iou); });
  }

  const Suppression<P> problem_;
  const SearchKernels<P> search_ = ActiveMicrokernels<SearchKernels<P>>(DType::kFloat32);
  const PairKernels<P> exact_ = ActivePairKernels<P>();
  Ranking<P> ranking_{search_};
  Neighbours neighbours_;
  std::vector<Kept> kept_;
  Scratch<P> maxima_;
  Pairs<P> pairs_;
};

template <class Shape, class P>
void SuppressAs(const Suppression<P>& problem, int32_t* kept, const ThreadPool& pool) {
  const double work =
      problem.boxes_per_set * (kWorkPerBox + kWorkPerScore * problem.scores_per_box);
  pool.For(work * problem.sets).ParallelRuns(problem.sets, [&](int64_t begin, int64_t end, int) {
    Task<P, Shape> task(problem);
    for (int64_t set = begin; set < end; ++set) task.Run(set, kept);
  });
}

}  // namespace

template <class P>
void Suppress(const Suppression<P>& problem, int32_t* kept, const ThreadPool& pool) {
  (problem.rotated ? SuppressAs<Box<P>, P> : SuppressAs<UprightBox<P>, P>)(problem, kept, pool);
}

template void Suppress(const Suppression<float>&, int32_t*, const ThreadPool&);
template void Suppress(const Suppression<double>&, int32_t*, const ThreadPool&);

}  // namespace tf_roiops::overlap::cpu
