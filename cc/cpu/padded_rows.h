// Gives the addresses of a tensor's rows, for the loops of simd/taps.h. A row is the adjacent
// channels of one pixel or one output.
//
// Those loops read whole vectors, so they read past a row's end. That is harmless except in the
// last rows, where it would leave the tensor. So the tensor's end is copied and followed by zeros,
// and the last rows get addresses in that copy. The same zeros serve as any row that does not
// exist.
#pragma once

#include <cstring>
#include <vector>

#include "cc/cpu/simd/taps.h"

namespace tf_roiops::cpu {

class PaddedRows {
 public:
  // The tensor has `elements` elements, and each row has `depth`.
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

  // Describes `count` rows that lie `stride` elements apart, from element `first` on.
  RowPlaces From(int64_t first, int count, int64_t stride) const {
    return {data_ + (first << shift_),
            0,
            count,
            uint32_t(stride << shift_),
            zeros_,
            last_whole_,
            to_copy_};
  }

  // The address of the row that starts at an element.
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

// Describes padded sums for the rows in [begin, begin + count). All other rows get the address of
// `spare`, so what is added to them is thrown away.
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
