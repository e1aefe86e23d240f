// A thread for each pair, which reads both rows. Suppression makes the whole matrix first.
#include <algorithm>
#include <vector>

#include "cc/core/one_lane.h"
#include "cc/cuda/atomic_scatter.h"
#include "cc/overlap/core/pair.h"
#include "cc/overlap/cuda/passes.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::overlap::cuda {
namespace {

using OnePair = Pair<OneLane<float>>;

void CompareAll(const Comparison<float>& problem, float* result, const Device& device) {
  if (problem.backward) Launch(device, int64_t{problem.owns} * kBoxWidth, Zero<float>{result});
  Launch(device, int64_t{problem.owns} * problem.partners, [&](int64_t own) {
    const int partner = TakeDigit(own, problem.partners);
    const int64_t place = problem.FirstPlace(own) + partner * problem.place_step();
    const Box<float> box = ReadBox(problem.own_rows + own * kBoxWidth, problem.angles);
    const Box<float> other = ReadBox(
        problem.other_rows + (problem.FirstPartner(own) + partner) * kBoxWidth, problem.angles);
    const OnePair pair(problem.own_is_first ? PoseIn(box, other) : PoseIn(other, box),
                       problem.over_first);
    if (!problem.backward) {
      result[place] = pair.ratio();
      return;
    }
    float slopes[kBoxWidth], row[kBoxWidth];
    pair.Slopes(PoseIn(other, box), problem.own_is_first, slopes);
    WriteGradient(box, problem.angles, slopes, row);
    for (int i = 0; i < kBoxWidth; ++i) {
      AddAtomically(result + own * kBoxWidth + i, row[i] * problem.grad[place]);
    }
  });
}

void SuppressAll(const Suppression<float>& problem, int32_t* kept, const Device& device) {
  const int count = problem.boxes_per_set;
  std::vector<char> suppresses(problem.sets * count * count);
  Launch(device, suppresses.size(), [&](int64_t thread) {
    const int64_t better = thread / count, worse = better / count * count + thread % count;
    const OnePair pair(PoseIn(ReadBox(problem.rows + better * kBoxWidth, problem.angles),
                              ReadBox(problem.rows + worse * kBoxWidth, problem.angles)),
                       false);
    suppresses[thread] =
        problem.Suppresses(pair.ratio()) && problem.ClassOf(better) == problem.ClassOf(worse);
  });
  Launch(device, problem.sets, [&](int64_t set) {
    const float* scores = problem.scores + set * count;
    std::vector<int> order;
    for (int i = 0; i < count; ++i) {
      if (problem.IsCandidate(scores[i])) order.push_back(i);
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return scores[a] > scores[b]; });
    int32_t *begin = kept + set * problem.most_kept, *next = begin,
            *end = begin + problem.most_kept;
    for (const int box : order) {
      const auto drops = [&](int better) {
        return suppresses[(set * count + better) * count + box];
      };
      if (next < end && std::none_of(begin, next, drops)) *next++ = box;
    }
    std::fill(next, end, -1);
  });
}

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool) {
  for (const Tensor& result : results.tensors) {
    if (result.name == kKept.name) {
      SuppressAll({op, inputs, result}, result.as<int32_t>(), device);
    } else {
      CompareAll({op, inputs, result}, result.as<float>(), device);
    }
  }
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::overlap::cuda
