// Adds terms to rows of sums in one fixed order, so that results have the same bits in every run.
//
// The caller launches a kernel that says which row each term goes to. The terms are sorted by row,
// which gives each row a list. A thread then owns one pack of one row, and adds up its list. So
// that no thread is left with a very long list, other threads first sum each block of 128 terms
// that lies within one list.
#pragma once

#include "cc/cuda/pack.h"
#include "cc/cuda/sort.h"

namespace tf_roiops::cuda {

// For a kernel to fill, once for each term.
struct Destinations {
  Pairs pairs;
  // The number of rows. A term that is sent to this row is dropped.
  uint32_t rows;

  TF_ROIOPS_DEVICE void Set(int term, uint32_t row) const {
    pairs.keys[term] = row;
    pairs.values[term] = term;
  }
};

// Where the sums go. Terms that come in several batches are carried over in full precision.
template <class T>
struct RowTarget {
  T* result;
  PrecisionOf<T>* carried;
  bool first, last;
};

constexpr int kScatterBlock = 128;

template <class A, class Terms>
struct SortedLists {
  Pairs sorted;
  typename A::P* partials;
  int width;
  Terms terms;

  TF_ROIOPS_DEVICE typename A::P* Partial(int64_t block, int place) const {
    return partials + block * width + place;
  }
};

// A thread owns one pack of a block's sum, if the block lies within one list.
template <class A, class Terms>
struct SumBlocksKernel : SortedLists<A, Terms> {
  uint32_t rows;

  TF_ROIOPS_DEVICE void operator()(int64_t block) const {
    const int place = TakeDigit(block, this->width / A::N) * A::N;
    const uint32_t* keys = this->sorted.keys + block * kScatterBlock;
    if (keys[0] == rows || keys[0] != keys[kScatterBlock - 1]) return;
    typename A::V sum{};
    for (int i = 0; i < kScatterBlock; ++i) {
      this->terms.AddTo(sum, this->sorted.values[block * kScatterBlock + i], place);
    }
    sum.Store(this->Partial(block, place));
  }
};

template <class A, class Terms>
struct SumRowsKernel : SortedLists<A, Terms> {
  const int* starts;
  RowTarget<typename A::T> target;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    using V = typename A::V;
    int64_t row = thread;
    const int place = TakeDigit(row, this->width / A::N) * A::N, end = starts[row + 1];
    int at = starts[row];
    if (at == end && !target.first && !target.last) return;
    V sum = target.first ? V{} : V::Load(target.carried + thread * A::N);
    while (at < end) {
      if (at % kScatterBlock == 0 && end - at >= kScatterBlock) {
        sum.Add(1, this->Partial(at / kScatterBlock, place));
        at += kScatterBlock;
      } else {
        this->terms.AddTo(sum, this->sorted.values[at++], place);
      }
    }
    target.last ? sum.Store(target.result + thread * A::N)
                : sum.Store(target.carried + thread * A::N);
  }
};

class SortedScatter {
 public:
  static constexpr int64_t kMostRows = (int64_t{1} << 31) - 1;
  // The most scratch that a term takes, not counting one row of partial sums for every
  // kScatterBlock terms.
  static constexpr int kBytesPerTerm = 28;

  // Rows have `width` elements of `dtype`.
  SortedScatter(const Device& device, int most_terms, int64_t most_rows, int width, DType dtype);

  Destinations ToFill(int64_t rows) const { return {unsorted_, static_cast<uint32_t>(rows)}; }

  // `terms` has an AddTo(sum, term, place in the row).
  template <class A, class Terms>
  void Sum(int count, int64_t rows, Terms terms, RowTarget<typename A::T> target) const {
    Sort(count, rows);
    const SortedLists<A, Terms> lists{sorted_, static_cast<typename A::P*>(partials_), width_,
                                      terms};
    const int packs = width_ / A::N;
    Launch(device_, int64_t{count} / kScatterBlock * packs,
           SumBlocksKernel<A, Terms>{lists, uint32_t(rows)});
    Launch(device_, rows * packs, SumRowsKernel<A, Terms>{lists, starts_, target});
  }

 private:
  // Also finds where each row's list starts.
  void Sort(int count, int64_t rows) const;

  const Device& device_;
  int width_;
  Pairs unsorted_, sorted_;
  int* starts_;
  void* partials_;
  int64_t workspace_bytes_;
  void* workspace_;
};

}  // namespace tf_roiops::cuda
