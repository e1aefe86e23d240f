// Transposes the small matrix of channels by cells that a position-sensitive pixel holds.
#pragma once

#include <cstring>

#include "cc/core/scalar.h"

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
      const Four ab0{a[0], b[0], a[1], b[1]}, ab1{a[2], b[2], a[3], b[3]};
      const Four cd0{c[0], d[0], c[1], d[1]}, cd1{c[2], d[2], c[3], d[3]};
      a = Four{ab0[0], ab0[1], cd0[0], cd0[1]};
      b = Four{ab0[2], ab0[3], cd0[2], cd0[3]};
      c = Four{ab1[0], ab1[1], cd1[0], cd1[1]};
      d = Four{ab1[2], ab1[3], cd1[2], cd1[3]};
      T* out = to + column * to_stride + row;
      std::memcpy(out, &a, sizeof a);
      std::memcpy(out + to_stride, &b, sizeof a);
      std::memcpy(out + 2 * to_stride, &c, sizeof a);
      std::memcpy(out + 3 * to_stride, &d, sizeof a);
    }
  }
}

}  // namespace tf_roiops::cpu
