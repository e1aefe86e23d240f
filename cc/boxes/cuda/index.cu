#include "cc/boxes/cuda/index.h"

namespace tf_roiops::boxes::cuda {
namespace {

template <class P>
struct LocateKernel {
  BoxProblem problem;
  const Box<P>* boxes;
  BoxReach* located;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int index = static_cast<int>(thread);
    const Box<P> box = boxes[index];
    BoxReach where{};
    if (box.good()) {
      const int map = MapNumber(problem, box.level, box.image);
      where.span[BoxIndex::kMap] = {map, map + 1};
      TF_ROIOPS_UNROLLED
      for (int axis = 0; axis < 2; ++axis) {
        const OffsetRange<P> offsets(problem, index, axis);
        where.span[axis] = FootprintAlong(problem, box, offsets, axis);
        const P shift = BinAxis<P>(problem, box, axis).Shift(Max(-offsets.least, offsets.most));
        where.shift[axis] = CeilToInt(Min(std::fabs(shift) * P(1.001), P(4 * kMaxSide)));
      }
    }
    located[index] = where;
  }
};

// A thread owns one word of one line.
struct SetBitsKernel {
  BoxIndex index;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t line = thread;
    const int word = TakeDigit(line, index.words);
    const int axis = (line >= index.first_line[1]) + (line >= index.first_line[2]);
    const int place = static_cast<int>(line) - index.first_line[axis];
    const Span covered{place << index.shared_log2[axis], (place + 1) << index.shared_log2[axis]};
    uint32_t bits = 0;
    for (int bit = 0; bit < Min(32, index.padded_count - 32 * word); ++bit) {
      bits |= uint32_t{!index.boxes[32 * word + bit].span[axis].Within(covered).empty()} << bit;
    }
    index.bits[thread] = bits;
  }
};

struct FindUsedWordsKernel {
  BoxIndex index;

  TF_ROIOPS_DEVICE void operator()(int64_t line) const {
    const uint32_t* bits = index.bits + (index.first_line[BoxIndex::kMap] + line) * index.words;
    Span used{index.words, 0};
    for (int word = 0; word < index.words; ++word) {
      if (bits[word]) used = {Min(used.begin, word), word + 1};
    }
    index.used_words[line] = used;
  }
};

template <class P>
void Locate(const BoxCall& call, BoxReach* located) {
  Launch(call.device, call.problem.padded_count,
         LocateKernel<P>{call.problem, static_cast<const Box<P>*>(call.geometry.boxes), located});
}

}  // namespace

BoxIndex IndexBoxes(const BoxCall& call) {
  const BoxProblem& problem = call.problem;
  BoxIndex index{};
  index.padded_count = problem.padded_count;
  index.words = CeilDiv(problem.padded_count, 32);
  int sizes[] = {0, 0, MapNumber(problem, problem.levels, 0)};
  for (int level = 0; level < problem.levels; ++level) {
    for (const int axis : {kY, kX}) sizes[axis] = Max(sizes[axis], problem.maps[level].size[axis]);
  }
  for (int axis = 0; axis < 3; ++axis) {
    int& log2 = index.shared_log2[axis];
    while (CeilDiv(sizes[axis], 1 << log2) > BoxIndex::kMostLines) ++log2;
    index.first_line[axis + 1] = index.first_line[axis] + CeilDiv(sizes[axis], 1 << log2);
  }
  const int64_t words = int64_t{index.first_line[3]} * index.words;
  const int map_lines = index.first_line[3] - index.first_line[2];
  index.boxes = call.device.Scratch<BoxReach>(problem.padded_count);
  index.bits = call.device.Scratch<uint32_t>(words);
  index.used_words = call.device.Scratch<Span>(map_lines);
  (problem.dtype == DType::kFloat64 ? Locate<double> : Locate<float>)(call, index.boxes);
  Launch(call.device, words, SetBitsKernel{index});
  Launch(call.device, map_lines, FindUsedWordsKernel{index});
  return index;
}

}  // namespace tf_roiops::boxes::cuda
