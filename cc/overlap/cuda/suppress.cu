// Non-maximum suppression on a GPU. The host never waits to learn how many boxes pass or are kept.
//
// The best candidates of each set go into a short list (shortlist.h), which is then taken in blocks
// of 512. Each block has three steps. The first drops the boxes that the kept ones suppress. The
// second compares the block's boxes with each other, into a matrix of bits. The third walks that
// matrix in order and chooses.
//
// Almost always the output is full, or the list ends, within a few candidates for each place in the
// output. Only so many blocks are launched for the whole card. One team for each set then does
// whatever is left, which is usually nothing: more blocks, and if need be more lists.
#include "cc/overlap/core/pair.h"
#include "cc/overlap/core/upright.h"
#include "cc/overlap/cuda/passes.h"
#include "cc/overlap/cuda/shortlist.h"

namespace tf_roiops::overlap::cuda {
namespace {

constexpr int kWordBits = 32, kMostWords = 16, kBlock = kMostWords * kWordBits;
constexpr int64_t kShortestList = 8 * kBlock, kCandidatesPerKept = 4;
// The whole card counts this many digits, which covers a float32 score.
constexpr int kLaunchedDigits = 3;
constexpr int kEntriesPerThread = 8;

template <class Shape>
struct Entry {
  Shape shape;
  Bounds<float> bounds;
  int64_t group;
  int candidate;
  bool is_dropped;
};

// What all kernels share. A rank is an entry's position in the list of its set.
template <class P, class Shape>
struct Lists {
  using Place = typename Shortlist<P>::Place;
  static constexpr int kRegisters = RegistersFor<P>(64);
  Shortlist<P> list;
  // For each set: the list's entries, room for `most` kept ones, and the number of those.
  Entry<Shape>*entries, *kept;
  int most;
  int* kept_counts;
  // For each set, a row of `words` for each box of a block, with a bit for each later box that it
  // would suppress. One more row has a bit for each box that was dropped before the block.
  uint32_t* matrices;
  int block, words;

  TF_ROIOPS_DEVICE Entry<Shape>* Entries(int64_t set) const {
    return entries + set * list.capacity;
  }
  TF_ROIOPS_DEVICE Entry<Shape>* Kept(int64_t set) const { return kept + set * most; }
  TF_ROIOPS_DEVICE uint32_t* Row(int64_t set, int box) const {
    return matrices + (set * (block + 1) + box) * words;
  }
  TF_ROIOPS_DEVICE bool IsFull(int64_t set) const { return kept_counts[set] == most; }
  // How many boxes of the block that starts at rank `begin` are still to be looked at.
  TF_ROIOPS_DEVICE int BlockSize(int64_t set, int64_t begin) const {
    return IsFull(set) ? 0 : Max<int64_t>(Min<int64_t>(list.searches[set].count - begin, block), 0);
  }

  TF_ROIOPS_DEVICE Entry<Shape> Read(Place place) const {
    const int candidate = list.CandidateAt(place);
    const Shape shape = list.problem.template ShapeOf<Shape>(candidate);
    return {shape, BoundsOf(shape), list.problem.GroupOf(candidate), candidate, false};
  }
  TF_ROIOPS_DEVICE bool Suppresses(const Entry<Shape>& better, const Entry<Shape>& worse) const {
    return better.group == worse.group && !AreApart(better.bounds, worse.bounds) &&
           list.problem.Suppresses(IouOf(better.shape, worse.shape));
  }
  // Against every `step`th kept box from `first` on.
  TF_ROIOPS_DEVICE bool IsSuppressed(int64_t set, const Entry<Shape>& entry, int first,
                                     int step) const {
    const int count = kept_counts[set];
    TF_ROIOPS_NOT_UNROLLED
    for (int i = first; i < count; i += step) {
      if (Suppresses(Kept(set)[i], entry)) return true;
    }
    return false;
  }

  TF_ROIOPS_DEVICE void SortAndRead(int64_t set, Team team) const {
    list.Sort(set, team);
    team.Each(list.searches[set].count,
              [&](int64_t rank) { Entries(set)[rank] = Read(list.List(set)[rank]); });
  }

  // A warp compares one box with the kept ones.
  TF_ROIOPS_DEVICE void Drop(int64_t set, int begin, int64_t item) const {
    const int lane = TakeDigit(item, kWarp), box = item;
    if (box >= BlockSize(set, begin)) return;
    Entry<Shape>& entry = Entries(set)[begin + box];
    // Several lanes may write here at once, but they all write the same value.
    if (IsSuppressed(set, entry, lane, kWarp)) entry.is_dropped = true;
  }

  // A thread makes one word of the matrix.
  TF_ROIOPS_DEVICE void Compare(int64_t set, int begin, int64_t item) const {
    const int box = TakeDigit(item, block + 1), word = item, size = BlockSize(set, begin);
    const Entry<Shape>* own = Entries(set) + begin;
    const bool is_last_row = box == block;
    if (!size || (!is_last_row && (box >= size || own[box].is_dropped))) return;
    uint32_t bits = 0;
    TF_ROIOPS_NOT_UNROLLED
    for (int bit = 0; bit < kWordBits; ++bit) {
      const int other = word * kWordBits + bit;
      if (!is_last_row && other <= box) continue;
      const bool is_gone = other >= size || own[other].is_dropped;
      bits |= uint32_t{is_last_row ? is_gone : !is_gone && Suppresses(own[box], own[other])} << bit;
    }
    Row(set, box)[word] = bits;
  }

  // One thread walks the block, and reads only the rows of boxes that it keeps.
  TF_ROIOPS_DEVICE void Choose(int64_t set, int begin) const {
    if (!BlockSize(set, begin)) return;
    int count = kept_counts[set];
    uint32_t alive[kMostWords];
    TF_ROIOPS_UNROLLED
    for (int word = 0; word < kMostWords; ++word) {
      alive[word] = word < words ? ~Row(set, block)[word] : 0;
    }
    TF_ROIOPS_UNROLLED
    for (int word = 0; word < kMostWords; ++word) {
      while (alive[word] && count < most) {
        const int box = word * kWordBits + LowestBit(alive[word]);
        alive[word] &= alive[word] - 1;
        Kept(set)[count++] = Entries(set)[begin + box];
        const uint32_t* row = Row(set, box);
        TF_ROIOPS_UNROLLED
        for (int later = word; later < kMostWords; ++later) {
          if (later < words) alive[later] &= ~row[later];
        }
      }
    }
    kept_counts[set] = count;
  }
};

// A thread looks at a few scores that lie far apart, so that a warp's are adjacent.
template <class P, bool kCollects>
struct ScanKernel {
  static constexpr int kRegisters = RegistersFor<P>(64);
  Shortlist<P> list;
  int threads_per_set;

  TF_ROIOPS_DEVICE void operator()(int64_t set) const {
    const int first = TakeDigit(set, threads_per_set);
    const auto for_each = [&](const auto& visit) {
      for (int64_t i = first; i < list.problem.ranked_per_set(); i += threads_per_set) {
        visit(list.PlaceOf(set, i));
      }
    };
    if constexpr (kCollects) {
      for_each([&](auto place) { list.Collect(set, place); });
    } else {
      list.Count(set, for_each);
    }
  }
};

template <class P>
struct NarrowKernel {
  static constexpr int kRegisters = RegistersFor<P>(64);
  Shortlist<P> list;
  TF_ROIOPS_DEVICE void operator()(int64_t set, Team team) const { list.Narrow(set, team); }
};

template <class P, class Shape>
struct SortKernel : Lists<P, Shape> {
  TF_ROIOPS_DEVICE void operator()(int64_t set, Team team) const { this->SortAndRead(set, team); }
};

enum class Step { kDrop, kCompare, kChoose };

template <class P, class Shape, Step kStep>
struct BlockKernel : Lists<P, Shape> {
  int begin, threads_per_set;

  TF_ROIOPS_DEVICE void operator()(int64_t set) const {
    [[maybe_unused]] const int item = TakeDigit(set, threads_per_set);
    if constexpr (kStep == Step::kDrop) this->Drop(set, begin, item);
    if constexpr (kStep == Step::kCompare) this->Compare(set, begin, item);
    if constexpr (kStep == Step::kChoose) this->Choose(set, begin);
  }
};

template <class P, class Shape>
struct FinishKernel : Lists<P, Shape> {
  using Place = typename Shortlist<P>::Place;
  static constexpr int kRegisters = RegistersFor<P>(128);
  int64_t first_rank;
  // For each set, a bit for each candidate that is neither listed yet nor known to be suppressed.
  uint32_t* waiting;
  int waiting_words;
  int32_t* result;

  TF_ROIOPS_DEVICE void operator()(int64_t set, Team team) const {
    // The kept boxes that the waiting candidates have met, or -1 before there are any such.
    int met = -1;
    for (int64_t begin = first_rank;; begin = 0) {
      for (; this->BlockSize(set, begin); begin += kBlock) {
        team.Each(this->block * kWarp, [&](int64_t item) { this->Drop(set, begin, item); });
        team.Each((this->block + 1) * this->words,
                  [&](int64_t item) { this->Compare(set, begin, item); });
        team.Once([&] { this->Choose(set, begin); });
      }
      if (this->IsFull(set) || this->list.TakesAll(set)) break;
      team.Each(waiting_words, [&](int64_t word) { Sieve(set, word, met); });
      met = this->kept_counts[set];
      NextList(set, team);
    }
    team.Each(most_asked(), [&](int64_t place) {
      const int candidate = place < this->kept_counts[set] ? this->Kept(set)[place].candidate : -1;
      this->list.problem.WriteKept(result, set * most_asked() + place, candidate);
    });
  }

  TF_ROIOPS_DEVICE int most_asked() const { return this->list.problem.most_kept; }

  // Calls visit(bit, place) for each bit of a word.
  template <class Visit>
  TF_ROIOPS_DEVICE void ForBits(int64_t set, int word, uint32_t bits, const Visit& visit) const {
    TF_ROIOPS_NOT_UNROLLED
    for (; bits; bits &= bits - 1) {
      visit(LowestBit(bits), this->list.PlaceOf(set, word * kWordBits + LowestBit(bits)));
    }
  }

  // Without this, a set whose boxes nearly all suppress each other would take list after list.
  TF_ROIOPS_DEVICE void Sieve(int64_t set, int word, int met) const {
    uint32_t& stored = waiting[set * waiting_words + word];
    const int rest = Min(this->list.problem.ranked_per_set() - word * kWordBits, kWordBits);
    uint32_t left = 0;
    ForBits(set, word, met < 0 ? ~0u >> (kWordBits - rest) : stored, [&](int bit, Place place) {
      if (place == this->list.kNone || this->list.Takes(set, place)) return;
      left |= uint32_t{!this->IsSuppressed(set, this->Read(place), Max(met, 0), 1)} << bit;
    });
    stored = left;
  }

  TF_ROIOPS_DEVICE void NextList(int64_t set, Team team) const {
    const Shortlist<P>& list = this->list;
    const auto for_waiting = [&](int word, const auto& visit) {
      ForBits(set, word, waiting[set * waiting_words + word], [&](int, Place x) { visit(x); });
    };
    team.Once([&] { list.searches[set] = {}; });
    while (!list.searches[set].is_settled) {
      team.Each(waiting_words, [&](int64_t word) {
        list.Count(set, [&](const auto& visit) { for_waiting(word, visit); });
      });
      list.Narrow(set, team);
    }
    team.Each(waiting_words, [&](int64_t word) {
      for_waiting(word, [&](Place place) { list.Collect(set, place); });
    });
    this->SortAndRead(set, team);
  }
};

template <class Shape, class P>
void SuppressAs(const Suppression<P>& problem, int32_t* result, const Device& device) {
  using List = Shortlist<P>;
  const int64_t sets = problem.sets, wanted = kCandidatesPerKept * problem.most_kept;
  const int ranked = problem.ranked_per_set();
  const int64_t fitting = Max<int64_t>(device.chunk_bytes / (sets * sizeof(Entry<Shape>)), kWarp);
  List list{problem, int(Min<int64_t>(Min(kShortestList + wanted, fitting), ranked)), {}, {}, {}};

  // One launch clears the searches, the counts of kept boxes and the tallies.
  const int64_t search_ints = sets * sizeof(typename List::Search) / sizeof(int);
  const int64_t counters = search_ints + sets * (1 + list.may_overflow() * List::kTallies);
  int* zeros = device.Scratch<int>(counters);
  Launch(device, counters, Zero<int>{zeros});
  list.searches = reinterpret_cast<typename List::Search*>(zeros);
  list.tallies = zeros + search_ints + sets;
  list.places = device.Scratch<typename List::Place>(sets * list.capacity);

  const int scanners = CeilDiv(ranked, kEntriesPerThread);
  for (int digit = 0; list.may_overflow() && digit < kLaunchedDigits; ++digit) {
    Launch(device, sets * scanners, ScanKernel<P, false>{list, scanners});
    LaunchTeams(device, sets, NarrowKernel<P>{list});
  }
  Launch(device, sets * scanners, ScanKernel<P, true>{list, scanners});

  const int most = Min(problem.most_kept, ranked);
  const int block = Min(list.capacity, kBlock), words = CeilDiv(block, kWordBits);
  const Lists<P, Shape> lists{list,
                              device.Scratch<Entry<Shape>>(sets * list.capacity),
                              device.Scratch<Entry<Shape>>(sets * most),
                              most,
                              zeros + search_ints,
                              device.Scratch<uint32_t>(sets * (block + 1) * words),
                              block,
                              words};
  LaunchTeams(device, sets, SortKernel<P, Shape>{lists});
  int64_t begin = 0;
  for (; begin < Min<int64_t>(wanted, list.capacity); begin += kBlock) {
    const int rank = begin, droppers = block * kWarp, comparers = (block + 1) * words;
    if (rank)
      Launch(device, sets * droppers, BlockKernel<P, Shape, Step::kDrop>{lists, rank, droppers});
    Launch(device, sets * comparers, BlockKernel<P, Shape, Step::kCompare>{lists, rank, comparers});
    Launch(device, sets, BlockKernel<P, Shape, Step::kChoose>{lists, rank, 1});
  }
  const int waiting_words = list.may_overflow() ? CeilDiv(ranked, kWordBits) : 0;
  uint32_t* waiting = device.Scratch<uint32_t>(sets * waiting_words);
  LaunchTeams(device, sets, FinishKernel<P, Shape>{lists, begin, waiting, waiting_words, result});
}

}  // namespace

template <class P>
void Suppress(const Suppression<P>& problem, int32_t* kept, const Device& device) {
  (problem.rotated ? SuppressAs<Box<P>, P> : SuppressAs<UprightBox<P>, P>)(problem, kept, device);
}

template void Suppress(const Suppression<float>&, int32_t*, const Device&);
template void Suppress(const Suppression<double>&, int32_t*, const Device&);

}  // namespace tf_roiops::overlap::cuda
