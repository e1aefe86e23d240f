// A task owns a set. Each box, best first, is held against those kept so far.
#include "cc/overlap/cpu/box_list.h"
#include "cc/overlap/cpu/passes.h"

namespace tf_roiops::overlap::cpu {
namespace {

// In multiply-adds.
constexpr double kWorkPerBox = 2000;

template <class P>
class Task {
 public:
  explicit Task(const Suppression<P>& problem)
      : problem_(problem), boxes_(Min(problem.boxes_per_set, problem.most_kept)) {
    candidates_.Reserve(problem.boxes_per_set);
  }

  void Run(int64_t set, int32_t* kept) {
    const int64_t first = set * problem_.boxes_per_set;
    Candidate *next = candidates_.data(), *sorted_end = next, *end = next;
    for (int index = 0; index < problem_.boxes_per_set; ++index) {
      const P score = problem_.scores[first + index];
      if (problem_.IsCandidate(score)) *end++ = {score, index};
    }
    int count = 0;
    for (; next < end && count < problem_.most_kept; ++next) {
      if (next == sorted_end) sorted_end = SortSome(next, end);
      const int64_t at = first + next->index;
      const Box<P> box = ReadBox(problem_.rows + at * kBoxWidth, problem_.angles);
      const auto same_class = [&](int rank) {
        return problem_.ClassOf(first + kept[rank]) == problem_.ClassOf(at);
      };
      if (IsSuppressed(box, count, same_class)) continue;
      boxes_.Set(count, box);
      kept[count++] = next->index;
    }
    std::fill(kept + count, kept + problem_.most_kept, -1);
  }

 private:
  struct Candidate {
    P score;
    int32_t index;

    bool operator<(const Candidate& other) const {
      return score > other.score || (score == other.score && index < other.index);
    }
  };

  // The output is often full long before the candidates run out, so they are sorted in ever larger
  // portions. Returns the end of the next.
  Candidate* SortSome(Candidate* begin, Candidate* end) const {
    const int64_t portion = 4 * (begin - candidates_.data() + problem_.most_kept);
    Candidate* middle = begin + Min<int64_t>(portion, end - begin);
    std::nth_element(begin, middle, end);
    std::sort(begin, middle);
    return middle;
  }

  template <class SameClass>
  bool IsSuppressed(const Box<P>& box, int kept_count, SameClass same_class) {
    const Bounds<float> bounds = BoundsOf(box);
    for (int begin = 0; begin < kept_count; begin += kBatch) {
      const int found = kernels_.find_near(bounds, boxes_.BoundsFrom(begin),
                                           Min(kept_count - begin, kBatch), near_);
      pairs_.count = 0;
      for (int i = 0; i < found; ++i) {
        pairs_.own[pairs_.count] = &boxes_[begin + near_[i]];
        pairs_.other[pairs_.count] = &box;
        pairs_.count += same_class(begin + near_[i]);
      }
      if (!pairs_.count) continue;
      kernels_.ratios(pairs_, ratios_);
      for (int i = 0; i < pairs_.count; ++i) {
        if (problem_.Suppresses(ratios_[i])) return true;
      }
    }
    return false;
  }

  const Suppression<P> problem_;
  const PairKernels<P> kernels_ = ActivePairKernels<P>();
  Scratch<Candidate> candidates_;
  // Those that are kept.
  BoxList<P> boxes_;
  int32_t near_[kBatch + kWidestVector];
  Pairs<P> pairs_;
  P ratios_[kBatch];
};

}  // namespace

template <class P>
void Suppress(const Suppression<P>& problem, int32_t* kept, const ThreadPool& pool) {
  pool.For(kWorkPerBox * problem.boxes_per_set * problem.sets)
      .ParallelRuns(problem.sets, [&](int64_t begin, int64_t end, int) {
        Task<P> task(problem);
        for (int64_t set = begin; set < end; ++set) task.Run(set, kept + set * problem.most_kept);
      });
}

template void Suppress(const Suppression<float>&, int32_t*, const ThreadPool&);
template void Suppress(const Suppression<double>&, int32_t*, const ThreadPool&);

}  // namespace tf_roiops::overlap::cpu
