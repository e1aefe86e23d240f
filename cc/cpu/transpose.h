// Transposes a matrix that is small enough to stay in cache.
#pragma once

#include <cstring>

#include "cc/core/scalar.h"

// Picks lanes from two vectors laid end to end.
#ifdef __clang__
#define TF_ROIOPS_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TF_ROIOPS_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

namespace tf_roiops::cpu {

// Element (row, column) of `from` goes to (column, row) of `to`.
template <class T>
inline void Transpose(const T* from, int64_t from_stride, int rows, int columns, T* to,
                      int64_t to_stride) {
  if (rows < 4 || columns < 4) {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        to[column * to_stride + row] = from[row * from_stride + column];
      }
    }
    return;
  }
  typedef T Four __attribute__((vector_size(4 * sizeof(T))));
  // The last block along each axis overlaps the one before it.
  for (int next_row = 0; next_row < rows; next_row += 4) {
    const int row = Min(next_row, rows - 4);
    for (int next_column = 0; next_column < columns; next_column += 4) {
      const int column = Min(next_column, columns - 4);
      Four a, b, c, d;
      const T* in = from + row * from_stride + column;
      std::memcpy(&a, in, sizeof a);
      std::memcpy(&b, in + from_stride, sizeof a);
      std::memcpy(&c, in + 2 * from_stride, sizeof a);
      std::memcpy(&d, in + 3 * from_stride, sizeof a);
      const Four ab0 = TF_ROIOPS_SHUFFLE(a, b, 0, 4, 1, 5),
                 ab1 = TF_ROIOPS_SHUFFLE(a, b, 2, 6, 3, 7);
      const Four cd0 = TF_ROIOPS_SHUFFLE(c, d, 0, 4, 1, 5),
                 cd1 = TF_ROIOPS_SHUFFLE(c, d, 2, 6, 3, 7);
      a = TF_ROIOPS_SHUFFLE(ab0, cd0, 0, 1, 4, 5);
      b = TF_ROIOPS_SHUFFLE(ab0, cd0, 2, 3, 6, 7);
      c = TF_ROIOPS_SHUFFLE(ab1, cd1, 0, 1, 4, 5);
      d = TF_ROIOPS_SHUFFLE(ab1, cd1, 2, 3, 6, 7);
      T* out = to + column * to_stride + row;
      std::memcpy(out, &a, sizeof a);
      std::memcpy(out + to_stride, &b, sizeof a);
      std::memcpy(out + 2 * to_stride, &c, sizeof a);
      std::memcpy(out + 3 * to_stride, &d, sizeof a);
    }
  }
}

}  // namespace tf_roiops::cpu
