#include "cc/overlap/cpu/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "cc/overlap/core/sort_key.h"

namespace tf_roiops::overlap::cpu {
namespace {

constexpr int kSampleSize = 1024, kListedAtOnce = 2048, kDigitBits = 11;

}  // namespace

template <class P>
void Ranking<P>::Start(const P* scores, int count, const P* threshold, int64_t wanted) {
  scores_ = scores;
  count_ = count;
  threshold_ = threshold ? *threshold : NAN;
  up_to_ = INFINITY;
  wanted_ = wanted;
  exhausted_ = threshold && threshold_ != threshold_;
  portion_.clear();
  next_ = 0;
}

template <class P>
void Ranking<P>::FindPortion() {
  // A sample of the scores says where to cut. A poor cut costs time, and changes no result.
  P above = threshold_;
  exhausted_ = true;
  if (4 * wanted_ < count_) {
    P sample[kSampleSize];
    int size = 0;
    for (uint32_t i = 0; i < kSampleSize; ++i) {
      // Steps of the golden ratio spread the sample evenly over both boxes and classes.
      sample[size] = scores_[uint64_t{i * 0x9e3779b9u} * count_ >> 32];
      size += !(sample[size] <= threshold_) && sample[size] <= up_to_;
    }
    if (const int64_t rank = 2 + wanted_ * kSampleSize / count_; rank < size) {
      std::nth_element(sample, sample + rank, sample + size, std::greater<P>());
      above = sample[rank];
      exhausted_ = false;
    }
  }
  portion_.clear();
  int32_t listed[kListedAtOnce];
  for (int first = 0; first < count_; first += kListedAtOnce) {
    const int found = kernels_.list_scores(scores_ + first, Min(count_ - first, kListedAtOnce),
                                           above, up_to_, listed);
    portion_.resize(portion_.size() + found);
    Entry* entries = portion_.data() + portion_.size() - found;
    for (int i = 0; i < found; ++i)
      entries[i] = {SortKey(scores_[first + listed[i]]), first + listed[i]};
  }
  up_to_ = above;
  wanted_ *= 8;
  next_ = 0;
}

// A radix sort, which keeps equal scores in their order.
template <class P>
void Ranking<P>::SortPortion() {
  if (portion_.size() < 256) {
    return std::sort(portion_.begin(), portion_.end(), [](const Entry& a, const Entry& b) {
      return a.key < b.key || (a.key == b.key && a.index < b.index);
    });
  }
  spare_.resize(portion_.size());
  for (unsigned shift = 0; shift < 8 * sizeof(Key); shift += kDigitBits) {
    const auto digit = [=](const Entry& entry) {
      return entry.key >> shift & ((1 << kDigitBits) - 1);
    };
    uint32_t starts[1 << kDigitBits] = {}, total = 0;
    for (const Entry& entry : portion_) ++starts[digit(entry)];
    for (uint32_t& start : starts) total += std::exchange(start, total);
    for (const Entry& entry : portion_) spare_[starts[digit(entry)]++] = entry;
    portion_.swap(spare_);
  }
}

template class Ranking<float>;
template class Ranking<double>;

}  // namespace tf_roiops::overlap::cpu
