// Rotated IoU and its gradient. A task owns some boxes of one input, its own boxes, and compares
// each with its partners in the other input. Most pairs are far apart, and the exact overlap
// (core/pair.h) is costly. So pairs are first rejected by their upright bounds.
//
// Take the own box A = (0, 0, 4, 2, 0), and the partners B = (1, 0, 4, 2, 0) and C = (10, 0, 4, 2,
// 0):
//
// 1. A's row of the result is zeroed. `find_near` tests A's bounds against a vector of partners at
//    a time. It rejects C, whose bounds are 6 away, and lists B.
// 2. The pair (A, B) joins a queue, which also has the pairs of the task's other boxes.
// 3. When the queue has 256 pairs, or the boxes run out, `ratios` measures it with a pair in each
//    lane. A and B share an area of 6 in a union of 10, so 0.6 is written.
//
// A backward pass runs once for each input, with that input's boxes as the own ones. Step 3 then
// calls `slopes`: moving A to the right raises the IoU by 0.32 per unit. That is multiplied by the
// pair's gradient and added to A's sums. A box's pairs come in order, so the threads do not change
// the bits.
#include "cc/overlap/core/pair.h"
#include "cc/overlap/cpu/box_list.h"
#include "cc/overlap/cpu/passes.h"

namespace tf_roiops::overlap::cpu {
namespace {

constexpr int kOwnsAtOnce = 128, kSearchedAtOnce = 1024;
// In multiply-adds: reading a box takes a sine and a cosine.
constexpr double kWorkPerBox = 500, kWorkPerPair = 20;

template <class P>
class Task {
 public:
  Task(const Comparison<P>& problem, const BoxList<P>& others, P* result)
      : problem_(problem), others_(others), result_(result) {
    pairs_.own_is_first = problem.own_is_first;
    pairs_.over_first = problem.over_first;
  }

  void Run(int first, int count) {
    if (problem_.backward) std::fill_n(sums_, count * kBoxWidth, 0.0);
    for (int i = 0; i < count; ++i) {
      owns_[i] = Box<P>::Read(problem_.own_rows + int64_t{first + i} * kBoxWidth, problem_.angles);
      QueuePairsOf(first + i, owns_[i]);
    }
    Measure();
    for (int i = 0; problem_.backward && i < count; ++i) {
      WriteGradient(owns_[i], problem_.angles, sums_ + i * kBoxWidth,
                    result_ + int64_t{first + i} * kBoxWidth);
    }
  }

 private:
  void QueuePairsOf(int own, const Box<P>& box) {
    if (!problem_.pairwise) return Queue(box, own, own);
    const Bounds<float> bounds = BoundsOf(box);
    const int first_partner = problem_.FirstPartner(own);
    const int64_t first_place = problem_.FirstPlace(own), step = problem_.place_step();
    for (int begin = 0; begin < problem_.partners; begin += kSearchedAtOnce) {
      const int count = Min(problem_.partners - begin, kSearchedAtOnce);
      if (!problem_.backward) std::fill_n(result_ + first_place + begin, count, P{0});
      const int found =
          kernels_.find_near(bounds, others_.BoundsFrom(first_partner + begin), count, near_);
      for (int i = 0; i < found; ++i) {
        const int partner = begin + near_[i];
        Queue(box, first_partner + partner, first_place + partner * step);
      }
    }
  }

  TF_ROIOPS_INLINE void Queue(const Box<P>& own, int other, int64_t place) {
    if (problem_.backward && problem_.grad[place] == 0) return;
    pairs_.own[pairs_.count] = &own;
    pairs_.other[pairs_.count] = &others_[other];
    places_[pairs_.count] = place;
    if (++pairs_.count == kBatch) Measure();
  }

  void Measure() {
    if (problem_.backward) {
      kernels_.slopes(pairs_, measured_);
      for (int i = 0; i < pairs_.count; ++i) {
        double* sums = sums_ + (pairs_.own[i] - owns_) * kBoxWidth;
        const double grad = problem_.grad[places_[i]];
        TF_ROIOPS_UNROLL
        for (int slope = 0; slope < kBoxWidth; ++slope) {
          sums[slope] += grad * measured_[slope * kBatch + i];
        }
      }
    } else {
      kernels_.ratios(pairs_, measured_);
      for (int i = 0; i < pairs_.count; ++i) result_[places_[i]] = measured_[i];
    }
    pairs_.count = 0;
  }

  const Comparison<P> problem_;
  const BoxList<P>& others_;
  P* const result_;
  const PairKernels<P> kernels_ = ActivePairKernels<P>();

  Box<P> owns_[kOwnsAtOnce];
  double sums_[kOwnsAtOnce * kBoxWidth];
  int32_t near_[kSearchedAtOnce + kWidestVector];
  Pairs<P> pairs_;
  int64_t places_[kBatch];
  P measured_[kBoxWidth * kBatch];
};

}  // namespace

template <class P>
void Compare(const Comparison<P>& problem, P* result, const ThreadPool& pool) {
  BoxList<P> others(problem.others);
  pool.For(kWorkPerBox * problem.others)
      .ParallelRuns(problem.others, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) {
          others.Set(i, Box<P>::Read(problem.other_rows + i * kBoxWidth, problem.angles));
        }
      });
  pool.For((kWorkPerBox + kWorkPerPair * problem.partners) * problem.owns)
      .ParallelRuns(problem.owns, [&](int64_t begin, int64_t end, int) {
        Task<P> task(problem, others, result);
        for (; begin < end; begin += kOwnsAtOnce) {
          task.Run(begin, Min<int64_t>(end - begin, kOwnsAtOnce));
        }
      });
}

template void Compare(const Comparison<float>&, float*, const ThreadPool&);
template void Compare(const Comparison<double>&, double*, const ThreadPool&);

}  // namespace tf_roiops::overlap::cpu
