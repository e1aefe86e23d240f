// Non-maximum suppression on a GPU. The host never waits to learn how many boxes were kept.
//
// The candidates are sorted, and then taken in blocks of 512. Three kernels run for each block. The
// first drops the boxes that an earlier block's kept boxes suppress. The second compares the
// block's boxes with each other, into a matrix of bits. The third walks that matrix in order and
// chooses.
//
// Almost always the output is full, or the scores are too low, within a few dozen candidates for
// each place in the output. So only that head of the list gets blocks and stored geometry. Two
// simple kernels handle the tail, and usually find that nothing is left to do.
#include <utility>

#include "cc/cuda/launch.h"
#include "cc/cuda/sort.h"
#include "cc/overlap/core/pair.h"
#include "cc/overlap/core/sort_key.h"
#include "cc/overlap/core/upright.h"
#include "cc/overlap/cuda/passes.h"

namespace tf_roiops::overlap::cuda {
namespace {

constexpr int kWordBits = 32, kMostWords = 16, kBlock = kMostWords * kWordBits;
constexpr int64_t kShortestHead = 32 * kBlock, kHeadPerKept = 32;

// Writes one 32-bit word of each candidate's sort key. The words are those of its score, lowest
// first, and then the number of its set.
template <class P>
struct KeysKernel {
  static constexpr int kScoreWords = sizeof(P) / 4;
  Suppression<P> problem;
  int word;
  Pairs pairs;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    if (!word) pairs.values[thread] = problem.RankedCandidate(thread);
    const uint32_t candidate = pairs.values[thread];
    if (word == kScoreWords) {
      pairs.keys[thread] = candidate / (problem.boxes_per_set * problem.scores_per_box);
      return;
    }
    const P score = problem.scores[candidate];
    pairs.keys[thread] =
        problem.Passes(score) ? static_cast<uint32_t>(SortKey(score) >> kWordBits * word) : ~0u;
  }
};

// Returns the candidates by set, and within a set best first. Those whose scores do not pass come
// last.
template <class P>
const uint32_t* Rank(const Suppression<P>& problem, int count, const Device& device) {
  Pairs from{device.Scratch<uint32_t>(count), device.Scratch<uint32_t>(count)};
  Pairs to{device.Scratch<uint32_t>(count), device.Scratch<uint32_t>(count)};
  const int64_t bytes = SortWorkspaceBytes(count);
  void* workspace = device.Scratch<char>(bytes);
  constexpr int kScoreWords = KeysKernel<P>::kScoreWords;
  for (int word = 0; word < kScoreWords + (problem.sets > 1); ++word) {
    Launch(device, count, KeysKernel<P>{problem, word, from});
    const int bits = word < kScoreWords ? kWordBits : 64 - __builtin_clzll(problem.sets - 1);
    SortPairs(device, from, to, count, bits, workspace, bytes);
    std::swap(from, to);
  }
  return from.values;
}

// What all kernels share. A rank is a candidate's place in the sorted order of its set.
template <class P, class Shape>
struct Block {
  static constexpr int kRegisters = RegistersFor<P>(64);
  Suppression<P> problem;
  const uint32_t* order;
  // For each set, the geometry of its first `head` ranks.
  Shape* shapes;
  Bounds<float>* bounds;
  int head;
  // For each set: the ranks that it keeps, and their number.
  int32_t *kept, *kept_counts;
  // For each rank: whether it can no longer be kept.
  uint8_t* dropped;
  // For each set, a row of `words` for each box, with a bit for each later box that it would
  // suppress. One more row has a bit for each box that was dropped before this block.
  uint32_t* matrices;
  int words;
  // The boxes of each set that are in the block.
  int begin, size;

  TF_ROIOPS_DEVICE bool IsFull(int64_t set) const { return kept_counts[set] == problem.most_kept; }
  TF_ROIOPS_DEVICE int32_t* Kept(int64_t set) const { return kept + set * problem.most_kept; }
  TF_ROIOPS_DEVICE uint32_t* Row(int64_t set, int box) const {
    return matrices + (set * (size + 1) + box) * words;
  }
  TF_ROIOPS_DEVICE int Candidate(int64_t set, int rank) const {
    return order[set * problem.ranked_per_set() + rank];
  }
  TF_ROIOPS_DEVICE uint8_t& Dropped(int64_t set, int rank) const {
    return dropped[set * problem.ranked_per_set() + rank];
  }
  TF_ROIOPS_DEVICE bool Passes(int64_t set, int rank) const {
    return problem.Passes(problem.scores[Candidate(set, rank)]);
  }

  // For two ranks of the head.
  TF_ROIOPS_DEVICE bool Suppresses(int64_t set, int better, int worse) const {
    const Bounds<float> one = bounds[set * head + better], other = bounds[set * head + worse];
    return !AreApart(one, other) &&
           problem.GroupOf(Candidate(set, better)) == problem.GroupOf(Candidate(set, worse)) &&
           problem.Suppresses(IouOf(shapes[set * head + better], shapes[set * head + worse]));
  }

  // For any rank, against the kept ones from `first` to `end`.
  TF_ROIOPS_DEVICE bool IsSuppressed(int64_t set, int rank, int first, int end) const {
    const int candidate = Candidate(set, rank);
    const Shape shape = problem.template ShapeOf<Shape>(candidate);
    TF_ROIOPS_NOT_UNROLLED
    for (int i = first; i < end; ++i) {
      const int better = Candidate(set, Kept(set)[i]);
      if (problem.GroupOf(better) != problem.GroupOf(candidate)) continue;
      if (problem.Suppresses(IouOf(problem.template ShapeOf<Shape>(better), shape))) return true;
    }
    return false;
  }
};

template <class P, class Shape>
struct ReadKernel : Block<P, Shape> {
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t set = thread;
    const int rank = TakeDigit(set, this->head);
    const Shape shape = this->problem.template ShapeOf<Shape>(this->Candidate(set, rank));
    this->shapes[thread] = shape;
    this->bounds[thread] = BoundsOf(shape);
  }
};

// A warp compares one box with those that were kept from earlier blocks.
template <class P, class Shape>
struct DropKernel : Block<P, Shape> {
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int lane = TakeDigit(thread, kWarp), box = TakeDigit(thread, this->size);
    const int64_t set = thread;
    if (this->IsFull(set)) return;
    const int rank = this->begin + box, count = this->kept_counts[set];
    const int32_t* betters = this->Kept(set);
    bool drop = !this->Passes(set, rank);
    TF_ROIOPS_NOT_UNROLLED
    for (int i = lane; i < count && !drop; i += kWarp)
      drop = this->Suppresses(set, betters[i], rank);
    // Several lanes may write here at once, but they all write the same value.
    if (drop) this->Dropped(set, rank) = 1;
  }
};

// A thread makes one word of a matrix.
template <class P, class Shape>
struct MatrixKernel : Block<P, Shape> {
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int box = TakeDigit(thread, this->size + 1), word = TakeDigit(thread, this->words);
    const int64_t set = thread;
    if (this->IsFull(set)) return;
    const int first = this->begin;
    const bool last_row = box == this->size;
    if (!last_row && this->Dropped(set, first + box)) return;
    uint32_t bits = 0;
    TF_ROIOPS_NOT_UNROLLED
    for (int bit = 0; bit < kWordBits; ++bit) {
      const int other = word * kWordBits + bit;
      const bool gone = other >= this->size || this->Dropped(set, first + other);
      const bool marked =
          last_row ? gone
                   : !gone && other > box && this->Suppresses(set, first + box, first + other);
      bits |= uint32_t{marked} << bit;
    }
    this->Row(set, box)[word] = bits;
  }
};

// A thread walks one set's block, and reads only the rows of boxes that it keeps.
template <class P, class Shape>
struct ChooseKernel : Block<P, Shape> {
  TF_ROIOPS_DEVICE void operator()(int64_t set) const {
    if (this->IsFull(set)) return;
    int count = this->kept_counts[set];
    uint32_t alive[kMostWords];
    TF_ROIOPS_UNROLLED
    for (int word = 0; word < kMostWords; ++word) {
      alive[word] = word < this->words ? ~this->Row(set, this->size)[word] : 0;
    }
    TF_ROIOPS_UNROLLED
    for (int word = 0; word < kMostWords; ++word) {
      while (alive[word] && count < this->problem.most_kept) {
        const int box = word * kWordBits + LowestBit(alive[word]);
        alive[word] &= alive[word] - 1;
        this->Kept(set)[count++] = this->begin + box;
        const uint32_t* row = this->Row(set, box);
        TF_ROIOPS_UNROLLED
        for (int later = word; later < kMostWords; ++later) {
          if (later < this->words) alive[later] &= ~row[later];
        }
      }
    }
    this->kept_counts[set] = count;
  }
};

// A thread compares one rank of the tail with all boxes that the head has kept.
template <class P, class Shape>
struct DropTailKernel : Block<P, Shape> {
  static constexpr int kRegisters = RegistersFor<P>(96);

  TF_ROIOPS_DEVICE void operator()(int64_t set) const {
    const int rank = this->head + TakeDigit(set, this->problem.ranked_per_set() - this->head);
    if (this->IsFull(set) || !this->Passes(set, rank)) return;
    this->Dropped(set, rank) = this->IsSuppressed(set, rank, 0, this->kept_counts[set]);
  }
};

// A thread walks what is left of one set's tail.
template <class P, class Shape>
struct ChooseTailKernel : Block<P, Shape> {
  static constexpr int kRegisters = RegistersFor<P>(96);

  TF_ROIOPS_DEVICE void operator()(int64_t set) const {
    const int from_head = this->kept_counts[set];
    int count = from_head;
    for (int rank = this->head;
         rank < this->problem.ranked_per_set() && count < this->problem.most_kept; ++rank) {
      if (this->Dropped(set, rank)) continue;
      if (!this->Passes(set, rank)) break;
      if (!this->IsSuppressed(set, rank, from_head, count)) this->Kept(set)[count++] = rank;
    }
    this->kept_counts[set] = count;
  }
};

// Turns ranks into indices, and pads.
template <class P, class Shape>
struct IndicesKernel : Block<P, Shape> {
  int32_t* result;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t set = thread;
    const int place = TakeDigit(set, this->problem.most_kept);
    const bool padding = place >= this->kept_counts[set];
    this->problem.WriteKept(result, thread,
                            padding ? -1 : this->Candidate(set, this->kept[thread]));
  }
};

template <class Shape, class P>
void SuppressAs(const Suppression<P>& problem, int32_t* result, const Device& device) {
  const int64_t sets = problem.sets;
  const int ranked_per_set = problem.ranked_per_set(), count = sets * ranked_per_set;
  const int64_t fitting = device.chunk_bytes / (sets * (sizeof(Shape) + sizeof(Bounds<float>)));
  const int head =
      Min<int64_t>(Min(fitting, kShortestHead + kHeadPerKept * problem.most_kept), ranked_per_set);
  const int longest = Min(head, kBlock), words = CeilDiv(longest, kWordBits);
  Block<P, Shape> block{problem,
                        count ? Rank(problem, count, device) : nullptr,
                        device.Scratch<Shape>(sets * head),
                        device.Scratch<Bounds<float>>(sets * head),
                        head,
                        device.Scratch<int32_t>(sets * problem.most_kept),
                        device.Scratch<int32_t>(sets),
                        device.Scratch<uint8_t>(count),
                        device.Scratch<uint32_t>(sets * (longest + 1) * words),
                        words,
                        0,
                        0};
  Launch(device, sets, Zero<int32_t>{block.kept_counts});
  Launch(device, count, Zero<uint8_t>{block.dropped});
  Launch(device, sets * head, ReadKernel<P, Shape>{block});
  for (; block.begin < head; block.begin += kBlock) {
    block.size = Min(head - block.begin, kBlock);
    Launch(device, sets * block.size * kWarp, DropKernel<P, Shape>{block});
    Launch(device, sets * (block.size + 1) * words, MatrixKernel<P, Shape>{block});
    Launch(device, sets, ChooseKernel<P, Shape>{block});
  }
  if (head < ranked_per_set) {
    Launch(device, sets * (ranked_per_set - head), DropTailKernel<P, Shape>{block});
    Launch(device, sets, ChooseTailKernel<P, Shape>{block});
  }
  Launch(device, sets * problem.most_kept, IndicesKernel<P, Shape>{block, result});
}

}  // namespace

template <class P>
void Suppress(const Suppression<P>& problem, int32_t* kept, const Device& device) {
  (problem.rotated ? SuppressAs<Box<P>, P> : SuppressAs<UprightBox<P>, P>)(problem, kept, device);
}

template void Suppress(const Suppression<float>&, int32_t*, const Device&);
template void Suppress(const Suppression<double>&, int32_t*, const Device&);

}  // namespace tf_roiops::overlap::cuda
