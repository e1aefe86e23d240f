// Gives scores best first. The output is often full long before the scores run out, so they are
// found and sorted in ever larger portions.
//
// Take 100,000 scores, of which about 800 are wanted. The 11th best of a sample of 1024 is a cut
// that leaves about 1000 above it. One scan lists those, and only they are sorted. If they run out,
// the next portion is aimed at eight times as many.
#pragma once

#include <cstddef>
#include <type_traits>
#include <vector>

#include "cc/overlap/cpu/simd/search.h"

namespace tf_roiops::overlap::cpu {

template <class P>
class Ranking {
 public:
  explicit Ranking(const SearchKernels<P>& kernels) : kernels_(kernels) {}

  // Starts on new scores. Only those above `threshold` are given, if that is not null. `wanted` is
  // a guess at how many will be asked for.
  void Start(const P* scores, int count, const P* threshold, int64_t wanted);
  // The index of the best score that is left, or -1. Of equal scores the earliest comes first.
  int Next() {
    while (next_ == portion_.size()) {
      if (exhausted_) return -1;
      FindPortion();
      SortPortion();
    }
    return portion_[next_++].index;
  }

 private:
  using Key = std::conditional_t<sizeof(P) == 4, uint32_t, uint64_t>;
  struct Entry {
    Key key;
    int32_t index;
  };

  void FindPortion();
  void SortPortion();

  const SearchKernels<P> kernels_;
  const P* scores_;
  int count_;
  // The scores in (threshold_, up_to_] are left. NaN stands for no threshold.
  P threshold_, up_to_;
  int64_t wanted_;
  bool exhausted_;
  std::vector<Entry> portion_, spare_;
  size_t next_;
};

}  // namespace tf_roiops::overlap::cpu
