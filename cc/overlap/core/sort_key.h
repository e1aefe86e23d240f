// Turns a score into an integer, so that scores can be sorted digit by digit.
#pragma once

#include <cstring>
#include <type_traits>

#include "cc/core/scalar.h"

namespace tf_roiops::overlap {

// Keys rise as scores fall, and 0.0 and -0.0 have the same one.
template <class P, class Key = std::conditional_t<sizeof(P) == 4, uint32_t, uint64_t>>
TF_ROIOPS_INLINE Key SortKey(P score) {
  score += P{0};
  Key bits;
  memcpy(&bits, &score, sizeof bits);
  return score < 0 ? bits : bits ^ ~Key{0} >> 1;
}

}  // namespace tf_roiops::overlap
