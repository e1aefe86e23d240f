// Boxes are sorted, and then taken a block at a time: held against those already kept, held against
// each other into a small matrix of bits, and chosen. The host never waits for a count.
#include <cstring>
#include <utility>

#include "cc/cuda/sort.h"
#include "cc/overlap/cuda/box_list.h"
#include "cc/overlap/cuda/passes.h"

namespace tf_roiops::overlap::cuda {
namespace {

constexpr int kWordBits = 32, kMostWords = 16, kBlock = kMostWords * kWordBits;

// Gives one word of each box's key: those of its score from the lowest, and then its set.
template <class P>
struct KeysKernel {
  static constexpr int kScoreWords = sizeof(P) / 4;
  using Bits = std::conditional_t<kScoreWords == 1, uint32_t, uint64_t>;
  Suppression<P> problem;
  int word;
  Pairs pairs;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    if (!word) pairs.values[thread] = thread;
    const uint32_t box = pairs.values[thread];
    if (word == kScoreWords) {
      pairs.keys[thread] = box / problem.boxes_per_set;
      return;
    }
    const P score = problem.scores[box] + P{0};  // Makes the two zeros equal.
    Bits bits;
    memcpy(&bits, &score, sizeof bits);
    // Keys rise as scores fall.
    if (!(score < 0)) bits ^= ~Bits{0} >> 1;
    pairs.keys[thread] = static_cast<uint32_t>(bits >> kWordBits * word);
  }
};

// Returns the numbers of all boxes, by set and then best first. NaN may be anywhere in its set.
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

// A rank is a box's place in `order`.
template <class P>
struct Block {
  static constexpr int kRegisters = RegistersFor<P>(64);
  Suppression<P> problem;
  const uint32_t* order;
  BoxList<P> ranked;
  // For each set: its kept boxes, as ranks until the end, and their number.
  int32_t *kept, *kept_counts;
  // For each rank: whether it can no longer be kept.
  uint8_t* dropped;
  // For each set, a row of `words` for each box, with the later ones that it would suppress; and a
  // last row with those that were dropped beforehand.
  uint32_t* matrices;
  int words;
  // The boxes of each set that are in the block.
  int begin, size;

  TF_ROIOPS_DEVICE int FirstRank(int64_t set) const { return set * problem.boxes_per_set + begin; }
  TF_ROIOPS_DEVICE bool IsFull(int64_t set) const { return kept_counts[set] == problem.most_kept; }
  TF_ROIOPS_DEVICE uint32_t* Row(int64_t set, int box) const {
    return matrices + (set * (size + 1) + box) * words;
  }
  TF_ROIOPS_DEVICE bool IsCandidate(int rank) const {
    return problem.IsCandidate(problem.scores[order[rank]]);
  }
  TF_ROIOPS_DEVICE bool Suppresses(int better, int worse) const {
    return problem.Suppresses(Overlap(ranked, better, ranked, worse, false)) &&
           problem.ClassOf(order[better]) == problem.ClassOf(order[worse]);
  }
};

// A warp holds one box against those kept from earlier blocks.
template <class P>
struct DropKernel : Block<P> {
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int lane = TakeDigit(thread, kWarp), box = TakeDigit(thread, this->size);
    const int64_t set = thread;
    if (this->IsFull(set)) return;
    const int rank = this->FirstRank(set) + box, count = this->kept_counts[set];
    const int32_t* betters = this->kept + set * this->problem.most_kept;
    bool drop = !this->IsCandidate(rank);
    TF_ROIOPS_NOT_UNROLLED
    for (int i = lane; i < count && !drop; i += kWarp) drop = this->Suppresses(betters[i], rank);
    // Lanes that meet here all write the same.
    if (drop) this->dropped[rank] = 1;
  }
};

// A thread makes one word of a matrix.
template <class P>
struct MatrixKernel : Block<P> {
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int box = TakeDigit(thread, this->size + 1), word = TakeDigit(thread, this->words);
    const int64_t set = thread;
    if (this->IsFull(set)) return;
    const int first = this->FirstRank(set);
    const bool last_row = box == this->size;
    if (!last_row && this->dropped[first + box]) return;
    uint32_t bits = 0;
    TF_ROIOPS_NOT_UNROLLED
    for (int bit = 0; bit < kWordBits; ++bit) {
      const int other = word * kWordBits + bit;
      const bool gone = other >= this->size || this->dropped[first + other];
      const bool marked =
          last_row ? gone : !gone && other > box && this->Suppresses(first + box, first + other);
      bits |= uint32_t{marked} << bit;
    }
    this->Row(set, box)[word] = bits;
  }
};

// A thread walks one set's block, and reads only the rows of boxes that it keeps.
template <class P>
struct ChooseKernel : Block<P> {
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
        this->kept[set * this->problem.most_kept + count++] = this->FirstRank(set) + box;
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

// Turns ranks into indices, and pads.
template <class P>
struct IndicesKernel : Block<P> {
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t set = thread;
    const int place = TakeDigit(set, this->problem.most_kept);
    int32_t& entry = this->kept[thread];
    entry =
        place < this->kept_counts[set] ? int(this->order[entry]) % this->problem.boxes_per_set : -1;
  }
};

}  // namespace

template <class P>
void Suppress(const Suppression<P>& problem, int32_t* kept, const Device& device) {
  const int64_t sets = problem.sets;
  const int count = sets * problem.boxes_per_set, longest = Min(problem.boxes_per_set, kBlock);
  const int words = CeilDiv(longest, kWordBits);
  const uint32_t* order = count ? Rank(problem, count, device) : nullptr;
  Block<P> block{problem,
                 order,
                 ReadBoxes(problem.rows, order, count, problem.angles, device),
                 kept,
                 device.Scratch<int32_t>(sets),
                 device.Scratch<uint8_t>(count),
                 device.Scratch<uint32_t>(sets * (longest + 1) * words),
                 words,
                 0,
                 0};
  Launch(device, sets, Zero<int32_t>{block.kept_counts});
  Launch(device, count, Zero<uint8_t>{block.dropped});
  for (; block.begin < problem.boxes_per_set; block.begin += kBlock) {
    block.size = Min(problem.boxes_per_set - block.begin, kBlock);
    Launch(device, sets * block.size * kWarp, DropKernel<P>{block});
    Launch(device, sets * (block.size + 1) * words, MatrixKernel<P>{block});
    Launch(device, sets, ChooseKernel<P>{block});
  }
  Launch(device, sets * problem.most_kept, IndicesKernel<P>{block});
}

template void Suppress(const Suppression<float>&, int32_t*, const Device&);
template void Suppress(const Suppression<double>&, int32_t*, const Device&);

}  // namespace tf_roiops::overlap::cuda
