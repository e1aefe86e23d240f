// Cuts a run of channels into blocks that stay in registers. With 16 lanes and blocks of 4 vectors,
// 100 channels become one whole block of 64, and one ragged block of 3 vectors whose last vector
// has 4 channels. A loop is written once as a lambda, and compiled for each shape of block.
#pragma once

#include "cc/cpu/simd/partial.h"

namespace tf_roiops::cpu {
namespace {

// N vectors of channels, from channel `first` on. kCount lanes of each vector are used. In a ragged
// block, the last vector has only `tail` channels. `repeats` such blocks follow each other.
template <int N, bool kRagged, int kCount>
struct Block {
  static constexpr int kVectors = N, kWidth = kCount, kChannels = N * kCount;
  int first, tail, repeats = 1;

  static constexpr bool IsTail(int v) { return kRagged && v == N - 1; }

  // Where the block starts among a pixel's channels. The empty asm hides the sum from the
  // optimiser, which would otherwise keep an index register for each vector.
  template <class T>
  TF_ROIOPS_INLINE T* Start(T* pixel) const {
    T* start = pixel + first;
    asm("" : "+r"(start));
    return start;
  }

  // Loads vector `v` of the block from a pixel, in a tensor that stops at `end`.
  template <class T>
  TF_ROIOPS_INLINE Vector<T> Read(const T* pixel, int v, const T* end) const {
    const T* from = Start(pixel) + v * kLanes<T>;
    return IsTail(v) ? LoadBefore(from, end) : Load(from);
  }

  // The same from a padded row (taps.h), which is safe to read past its end.
  template <class T>
  TF_ROIOPS_INLINE Vector<T> ReadPadded(intptr_t row, int v) const {
    return LoadLow<kCount>(reinterpret_cast<const T*>(row) + first + v * kCount);
  }
  template <class P>
  TF_ROIOPS_INLINE Vector<P> ReadPadded(const P* row, int v) const {
    return ReadPadded<P>(reinterpret_cast<intptr_t>(row), v);
  }

  // Zeroes the lanes of vector `v` that lie past the last channel.
  template <class T>
  TF_ROIOPS_INLINE Vector<T> Trim(Vector<T> vector, int v) const {
    return IsTail(v) ? KeepFirst<T>(vector, tail) : vector;
  }

  // As Read, with zeros past the last channel.
  template <class T>
  TF_ROIOPS_INLINE Vector<T> ReadExactly(const T* pixel, int v, const T* end) const {
    return Trim<T>(Read(pixel, v, end), v);
  }

  // Stores the block in a pixel. Set `stream` only if the block is whole and `pixel` starts a cache
  // line. With `may_run_over`, the lanes past the last channel may be written too.
  template <class T>
  TF_ROIOPS_INLINE void Write(T* pixel, const Vector<T>* vectors, bool stream,
                              bool may_run_over = false) const {
    T* to = Start(pixel);
    if (kCount == kLanes<T> && kChannels * sizeof(T) % 64 == 0 && stream) {
      TF_ROIOPS_UNROLL
      for (int v = 0; v < N; ++v) Stream(to + v * kCount, vectors[v]);
      return;
    }
    TF_ROIOPS_UNROLL
    for (int v = 0; v < N; ++v) {
      IsTail(v) && !may_run_over ? StoreFirst(to + v * kCount, vectors[v], tail)
                                 : StoreLow<kCount>(to + v * kCount, vectors[v]);
    }
  }

  // The address is an integer, since it may lie past the tensor.
  template <class T>
  TF_ROIOPS_INLINE void Prefetch(intptr_t pixel) const {
    const intptr_t address = pixel + first * sizeof(T);
    TF_ROIOPS_UNROLL
    for (unsigned byte = 0; byte < kChannels * sizeof(T); byte += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(address + byte));
    }
  }

  // Adds weight * vector to scratch sums, which have room for a whole last vector.
  template <class P>
  TF_ROIOPS_INLINE void AddTo(P* pixel, int v, Vector<P> weight, Vector<P> vector) const {
    P* to = Start(pixel) + v * kLanes<P>;
    Store(to, MulAdd(weight, vector, Load(to)));
  }
};

template <class T, int N, class Visit>
TF_ROIOPS_INLINE void VisitRagged(int first, int count, Visit visit) {
  if constexpr (N > 1) {
    if (count <= (N - 1) * kLanes<T>) return VisitRagged<T, N - 1>(first, count, visit);
  }
  visit(Block<N, true, kLanes<T>>{first, count - (N - 1) * kLanes<T>});
}

// Calls visit(block) for blocks of at most N vectors.
template <class T, int N, class Visit>
TF_ROIOPS_INLINE void ForEachBlock(int channels, Visit visit) {
  int first = 0;
  for (; first + N * kLanes<T> <= channels; first += N * kLanes<T>) {
    visit(Block<N, false, kLanes<T>>{first, kLanes<T>});
  }
  if (first < channels) VisitRagged<T, N>(first, channels - first, visit);
}

// For loops that take one shape of block through all their padded rows before the next shape. Calls
// visit(shape) at most twice. The ragged end of the channels comes first, because it may write over
// the start of the next row, which the whole blocks then put right.
template <class T, class Visit>
TF_ROIOPS_INLINE void ForEachBlockShape(int channels, Visit visit) {
  constexpr int kFull = kLanes<T>;
  if constexpr (kFull > 4) {
    if (channels <= 4) return visit(Block<1, true, 4>{0, channels});
  }
  if constexpr (kFull > 8) {
    if (channels <= 8) return visit(Block<1, true, 8>{0, channels});
  }
  const int repeats = channels / (4 * kFull), first = repeats * 4 * kFull;
  if (first < channels) VisitRagged<T, 4>(first, channels - first, visit);
  if (repeats) visit(Block<4, true, kFull>{0, kFull, repeats});
}

// Calls visit(block) for each repeat of a shape. Only the longest shape has more than one.
template <class B, class Visit>
TF_ROIOPS_INLINE void Repeat(B shape, Visit visit) {
  if constexpr (B::kVectors < 4) return visit(shape);
  for (int i = 0; i < shape.repeats; ++i) visit(B{shape.first + i * B::kChannels, shape.tail});
}

// Calls make(T{}) with the element type that `dtype` names, among those whose precision is P.
template <class P, class Make>
auto WithElementType(DType dtype, Make make) {
  if constexpr (sizeof(P) == sizeof(float)) {
    if (dtype == DType::kFloat16) return make(Float16{});
    if (dtype == DType::kBFloat16) return make(BFloat16{});
  }
  return make(P{});
}

// The same for the map of a forward pass, whose elements may also be bytes.
template <class P, class Make>
auto WithMapType(DType dtype, Make make) {
  if constexpr (sizeof(P) == sizeof(float)) {
    if (dtype == DType::kUInt8) return make(uint8_t{});
  }
  return WithElementType<P>(dtype, make);
}

}  // namespace
}  // namespace tf_roiops::cpu
