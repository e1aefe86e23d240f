// Gives addresses to the rows of a tensor, for loops that read whole vectors: see simd/taps.h.
#pragma once

#include <cstring>
#include <vector>

#include "cc/cpu/simd/taps.h"

namespace tf_roiops::cpu {

class PaddedRows {
 public:
  // Rows have `depth` elements. One that does not exist reads as zeros.
  PaddedRows(const void* data, DType dtype, int64_t elements, int depth)
      : data_(reinterpret_cast<intptr_t>(data)), shift_(__builtin_ctz(SizeOf(dtype))) {
    const int64_t bytes = elements << shift_, reach = PaddedDepth(depth) << shift_;
    const int64_t copied = Min(bytes, reach);
    tail_.resize(copied + reach);
    if (copied) std::memcpy(tail_.data(), static_cast<const char*>(data) + bytes - copied, copied);
    zeros_ = reinterpret_cast<intptr_t>(tail_.data()) + copied;
    last_whole_ = data_ + bytes - reach;
    to_copy_ = zeros_ - (data_ + bytes);
  }
  PaddedRows(const PaddedRows&) = delete;

  // `count` rows, `stride` elements apart, from element `first` on.
  RowPlaces From(int64_t first, int count, int64_t stride) const {
    return {data_ + (first << shift_),
            0,
            count,
            uint32_t(stride << shift_),
            zeros_,
            last_whole_,
            to_copy_};
  }

  // The row that starts at an element, and one that does not exist.
  intptr_t At(int64_t element) const {
    const intptr_t address = data_ + (element << shift_);
    return address > last_whole_ ? address + to_copy_ : address;
  }
  intptr_t zeros() const { return zeros_; }

 private:
  intptr_t data_;
  uint32_t shift_;
  // A copy of the tensor's end, and then zeros.
  std::vector<char> tail_;
  intptr_t zeros_, last_whole_, to_copy_;
};

// Rows [begin, begin + count) of sums. What is added to any other row goes to `spare`.
template <class P>
RowPlaces PlacesOfSums(P* sums, int begin, int count, int depth, P* spare) {
  return {reinterpret_cast<intptr_t>(sums),
          begin,
          count,
          uint32_t(PaddedDepth(depth) * sizeof(P)),
          reinterpret_cast<intptr_t>(spare),
          INTPTR_MAX,
          0};
}

}  // namespace tf_roiops::cpu
