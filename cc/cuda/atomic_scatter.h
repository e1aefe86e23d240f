// Sums that many threads add to, in no particular order. For the same bits in every run, see
// sorted_scatter.h.
#pragma once

#include <vector>

#include "cc/core/tensor.h"
#include "cc/cuda/launch.h"

namespace tf_roiops::cuda {

#ifdef __CUDACC__
// Fastest when neighbouring threads add to neighbouring elements.
template <class P>
TF_ROIOPS_DEVICE void AddAtomically(P* sum, P value) {
  atomicAdd(sum, value);
}
#else
// Defined by the tests.
void CountAtomic();

template <class P>
void AddAtomically(P* sum, P value) {
  CountAtomic();
  *sum += value;
}
#endif

// Zeroed sums for some results of one type, in at least float32.
class AtomicSums {
 public:
  static constexpr int kMostResults = 16;

  AtomicSums(const Device& device, std::vector<Tensor> results);

  // The sums of a result: the result's own memory or, for a 16-bit type, float32 scratch.
  void* operator[](int result) const { return sums_[result]; }
  // Rounds the sums into the results, if they are in scratch.
  void Finish() const;

 private:
  const Device& device_;
  std::vector<Tensor> results_;
  std::vector<void*> sums_;
};

}  // namespace tf_roiops::cuda
