// Lists the best candidates of each set in order, and sorts no others.
//
// A candidate's place is one integer: its score's sort key, and below that its number. So places
// all differ, and the best is the least. The list takes every place below a limit, which is found
// digit by digit:
//
// 1. Count fills a histogram of the next 11 bits of the places that are still in question.
// 2. Narrow raises the limit past as many bins as fit in the list. If the list is then less than
//    half full, the bin that did not fit is counted again by its next digit.
// 3. Collect copies the places below the limit into the list, and Sort orders them.
//
// A detector's head has few scores above its threshold, so the first count finds that all fit.
#pragma once

#include "cc/cuda/team.h"
#include "cc/overlap/core/problem.h"
#include "cc/overlap/core/sort_key.h"

namespace tf_roiops::overlap::cuda {

using namespace tf_roiops::cuda;

template <class P>
struct Shortlist {
  using Place = std::conditional_t<sizeof(P) == 4, uint64_t, unsigned __int128>;
  static constexpr int kNumberBits = 32, kPlaceBits = 8 * sizeof(P) + kNumberBits;
  static constexpr int kDigitBits = 11, kBins = 1 << kDigitBits;
  // The bins are also summed in groups, so that one thread can find the limit in a few steps.
  static constexpr int kGroups = 64, kGroupBins = kBins / kGroups, kTallies = kBins + kGroups;
  static constexpr Place kNone = ~Place{0};

  // All zeros at the start of a search.
  struct Search {
    Place limit;
    // How many digits of the limit are known, and how many places lie below it.
    int digits, below;
    // How many places are in the list.
    int count;
    bool is_settled, takes_all;
  };

  Suppression<P> problem;
  int capacity;
  // For each set: a search, kTallies counters that are 0 between steps, and `capacity` places.
  Search* searches;
  int* tallies;
  Place* places;

  // If not, every candidate fits, and there is neither a search nor a need for tallies.
  TF_ROIOPS_INLINE bool may_overflow() const { return problem.ranked_per_set() > capacity; }
  TF_ROIOPS_DEVICE Place* List(int64_t set) const { return places + set * capacity; }
  static TF_ROIOPS_DEVICE int CandidateAt(Place place) { return static_cast<uint32_t>(place); }

  // Returns kNone for a score that does not pass.
  TF_ROIOPS_DEVICE Place PlaceOf(int64_t set, int entry) const {
    const int candidate = problem.RankedCandidate(set * problem.ranked_per_set() + entry);
    const P score = problem.scores[candidate];
    return problem.Passes(score) ? Place{SortKey(score)} << kNumberBits | candidate : kNone;
  }

  // `for_each` calls its argument with some of the set's places.
  template <class ForEach>
  TF_ROIOPS_DEVICE void Count(int64_t set, const ForEach& for_each) const {
    const Search search = searches[set];
    if (search.is_settled) return;
    // Scores are often alike, and atomic additions to one address take turns. So runs are merged.
    int bin = 0, run = 0;
    const auto add_run = [&] {
      if (run) AddToCounter(tallies + set * kTallies + bin, run);
    };
    for_each([&](Place place) {
      const Place digit = (place - search.limit) >> Shift(search);
      if (place == kNone || place < search.limit || digit >= kBins) return;
      if (static_cast<int>(digit) != bin) {
        add_run();
        bin = digit, run = 0;
      }
      ++run;
    });
    add_run();
  }

  TF_ROIOPS_DEVICE void Narrow(int64_t set, Team team) const {
    Search& search = searches[set];
    if (search.is_settled) return;
    int *bins = tallies + set * kTallies, *groups = bins + kBins;
    team.Each(kGroups, [&](int64_t group) {
      int sum = 0;
      for (int i = 0; i < kGroupBins; ++i) sum += bins[group * kGroupBins + i];
      groups[group] = sum;
    });
    team.Once([&] {
      int room = capacity - search.below, group = 0;
      while (group < kGroups && groups[group] <= room) room -= groups[group++];
      int bin = group * kGroupBins;
      while (bin < kBins && bins[bin] <= room) room -= bins[bin++];
      // Only the first count can fit as a whole, since each later one is of a bin that did not.
      search.takes_all = bin == kBins;
      search.is_settled = search.takes_all || 2 * int64_t{room} <= capacity;
      search.limit += Place(bin) << Shift(search);
      search.below = capacity - room;
      ++search.digits;
    });
    team.Each(kBins, [&](int64_t bin) { bins[bin] = 0; });
  }

  TF_ROIOPS_DEVICE bool TakesAll(int64_t set) const {
    return !may_overflow() || searches[set].takes_all;
  }
  TF_ROIOPS_DEVICE bool Takes(int64_t set, Place place) const {
    return place != kNone && (TakesAll(set) || place < searches[set].limit);
  }
  TF_ROIOPS_DEVICE void Collect(int64_t set, Place place) const {
    if (Takes(set, place)) List(set)[AddToCounter(&searches[set].count, 1)] = place;
  }

  // A bitonic sort whose comparisons all point one way, so that missing entries count as greatest.
  TF_ROIOPS_DEVICE void Sort(int64_t set, Team team) const {
    Place* list = List(set);
    const int64_t count = searches[set].count;
    for (int64_t half = 1; half < count; half *= 2) {
      for (int64_t distance = half; distance; distance /= 2) {
        team.Each(CeilDiv(count, 2 * distance) * distance, [&](int64_t pair) {
          const int64_t low = 2 * pair - (pair & (distance - 1));
          const int64_t high = low ^ (distance == half ? 2 * half - 1 : distance);
          if (high >= count) return;
          const Place first = list[low], second = list[high];
          if (second < first) list[low] = second, list[high] = first;
        });
      }
    }
  }

 private:
  static TF_ROIOPS_DEVICE int Shift(const Search& search) {
    return Max(kPlaceBits - kDigitBits * (search.digits + 1), 0);
  }
};

}  // namespace tf_roiops::overlap::cuda
