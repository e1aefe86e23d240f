#include "cc/cpu/simd/transpose.h"

#include "cc/cpu/simd/shuffle.h"

namespace tf_roiops::cpu {
namespace {

template <class T>
struct Matrix {
  const T* from;
  int64_t from_stride;
  int rows, columns;
  T* to;
  int64_t to_stride;

  TF_ROIOPS_INLINE Matrix Part(int row, int column, int height, int width) const {
    return {from + row * from_stride + column, from_stride, height, width,
            to + column * to_stride + row,     to_stride};
  }
};

// Shuffles within 16 bytes are the cheapest. So this first transposes within each 16 bytes, and
// then moves those pieces as wholes.
template <int kSide, class T>
TF_ROIOPS_INLINE void TransposeSquare(const Matrix<T>& square, int64_t ahead) {
  typedef T V __attribute__((vector_size(kSide * sizeof(T))));
  constexpr int kInner = 16 / sizeof(T);
  V vectors[kSide];
  const T* from = square.from;
  TF_ROIOPS_UNROLL
  for (int group = 0; group < kSide; group += kInner) {
    TF_ROIOPS_UNROLL
    for (int i = 0; i < kInner; ++i, from += square.from_stride) {
      vectors[group + i] = LoadBits<V>(from);
      // As an integer, since the address may lie past the tensor.
      __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(from) + ahead), 0, 2);
    }
    TransposeRuns<1, kInner>(vectors + group);
  }
  TF_ROIOPS_UNROLL
  for (int i = 0; i < kInner; ++i) {
    TransposeRuns<kInner, kSide>(vectors + i);
    TF_ROIOPS_UNROLL
    for (int group = 0; group < kSide; group += kInner) {
      StoreBits(square.to + (group + i) * square.to_stride, vectors[group + i]);
    }
  }
}

// The compiler turns the loops of Interleave and Deinterleave into shuffles.
template <int kRows, class T>
void Interleave(const T* __restrict from, int64_t stride, int columns, T* __restrict to) {
  for (int64_t column = 0; column < columns; ++column) {
    TF_ROIOPS_UNROLL
    for (int row = 0; row < kRows; ++row) to[column * kRows + row] = from[row * stride + column];
  }
}
template <class T>
void Deinterleave(const T* __restrict from, int rows, T* __restrict a, T* __restrict b,
                  T* __restrict c, T* __restrict d, int columns) {
  const auto split = [&](int64_t count) TF_ROIOPS_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) {
      a[row] = from[count * row];
      b[row] = from[count * row + 1];
      if (count > 2) c[row] = from[count * row + 2];
      if (count > 3) d[row] = from[count * row + 3];
    }
  };
  columns == 2 ? split(2) : columns == 3 ? split(3) : split(4);
}

template <class T>
void TransposeThin(const Matrix<T> m) {
  if (m.rows == m.to_stride && m.rows >= 2 && m.rows <= 4) {
    const auto run = m.rows == 2   ? Interleave<2, T>
                     : m.rows == 3 ? Interleave<3, T>
                                   : Interleave<4, T>;
    return run(m.from, m.from_stride, m.columns, m.to);
  }
  if (m.columns == m.from_stride && m.columns >= 2 && m.columns <= 4) {
    const auto row = [&](int i) { return i < m.columns ? m.to + i * m.to_stride : nullptr; };
    return Deinterleave(m.from, m.rows, row(0), row(1), row(2), row(3), m.columns);
  }
  for (int row = 0; row < m.rows; ++row) {
    for (int column = 0; column < m.columns; ++column) {
      m.to[column * m.to_stride + row] = m.from[row * m.from_stride + column];
    }
  }
}

// Covers the matrix with squares of kSide. If more than half a square is left at an edge, a last
// square overlaps the one before. Otherwise smaller squares cover the rest.
template <int kSide, class T>
void TransposeBy(const Matrix<T> m) {
  constexpr int kLeast = 16 / sizeof(T);
  if constexpr (kSide < kLeast) {
    TransposeThin(m);
  } else {
    if (Min(m.rows, m.columns) < kSide) return TransposeBy<kSide / 2>(m);
    const auto covered = [](int size) TF_ROIOPS_LAMBDA {
      return kSide == kLeast || size % kSide > kSide / 2 ? size : size / kSide * kSide;
    };
    // With short rows, the square below is prefetched. With long rows, the next squares to the
    // right are.
    const int64_t row_bytes = m.from_stride * sizeof(T);
    const int64_t ahead = row_bytes <= 4096 ? kSide * row_bytes : 256;
    const int rows = covered(m.rows), columns = covered(m.columns);
    for (int row = 0; row < rows; row += kSide) {
      for (int column = 0; column < columns; column += kSide) {
        TransposeSquare<kSide>(
            m.Part(Min(row, rows - kSide), Min(column, columns - kSide), kSide, kSide), ahead);
      }
    }
    if (const int rest = Max(m.columns - columns, kLeast); columns < m.columns) {
      TransposeBy<kSide / 2>(m.Part(0, m.columns - rest, rows, rest));
    }
    if (const int rest = Max(m.rows - rows, kLeast); rows < m.rows) {
      TransposeBy<kSide / 2>(m.Part(m.rows - rest, 0, rest, m.columns));
    }
  }
}

template <class T>
void Transpose(const MatrixCopy& m) {
  // A square of more than 16 vectors would not stay in registers.
  constexpr int kSide = kVectorBytes / sizeof(T) < 16 ? kVectorBytes / sizeof(T) : 16;
  TransposeBy<kSide>(Matrix<T>{static_cast<const T*>(m.from), m.from_stride, m.rows, m.columns,
                               static_cast<T*>(m.to), m.to_stride});
}

void StreamBytes(const void* source, void* destination, int64_t bytes) {
  const char* from = static_cast<const char*>(source);
  char* to = static_cast<char*>(destination);
  int64_t done = Min<int64_t>(-reinterpret_cast<intptr_t>(to) & 63, bytes);
  if (done) __builtin_memcpy(to, from, done);
  for (const int64_t end = done + (bytes - done) / 64 * 64; done < end; done += kVectorBytes) {
    Stream(reinterpret_cast<float*>(to + done), LoadBits<Floats>(from + done));
  }
  if (done < bytes) __builtin_memcpy(to + done, from + done, bytes - done);
}

}  // namespace

template <class P>
template <InstructionSet>
TransposeKernels<P> TransposeKernels<P>::For(DType dtype) {
  if (sizeof(P) == 4 && SizeOf(dtype) == 1) return {Transpose<uint8_t>, StreamBytes};
  if (sizeof(P) == 4 && SizeOf(dtype) == 2) return {Transpose<uint16_t>, StreamBytes};
  return {Transpose<P>, StreamBytes};
}
TF_ROIOPS_INSTANTIATE(TransposeKernels);

}  // namespace tf_roiops::cpu
