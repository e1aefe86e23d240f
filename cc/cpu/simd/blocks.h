// Cuts a run of channels into blocks that stay in registers.
#pragma once

#include "cc/cpu/simd/vector.h"

namespace tf_roiops::cpu {
namespace {

// N vectors of channels from `first` on. In a ragged block the last vector holds only `tail`.
template <int N, bool kRagged>
struct Block {
  static constexpr int kVectors = N;
  int first, tail;

  static constexpr bool IsTail(int v) { return kRagged && v == N - 1; }

  // Where the block starts among a pixel's channels. Hidden from the optimiser, which would
  // otherwise keep an index register for each vector.
  template <class T>
  TF_ROIOPS_INLINE T* Start(T* pixel) const {
    T* start = pixel + first;
    asm("" : "+r"(start));
    return start;
  }

  // Vector `v` of the channels that start at `pixel`, in a tensor that stops at `end`.
  template <class T>
  TF_ROIOPS_INLINE Vector<T> Read(const T* pixel, int v, const T* end) const {
    const T* from = Start(pixel) + v * kLanes<T>;
    return IsTail(v) ? LoadBefore(from, end) : Load(from);
  }

  template <class T>
  TF_ROIOPS_INLINE Vector<T> Trim(Vector<T> vector, int v) const {
    return IsTail(v) ? KeepFirst<T>(vector, tail) : vector;
  }

  // As Read, with zeros past the last channel.
  template <class T>
  TF_ROIOPS_INLINE Vector<T> ReadExactly(const T* pixel, int v, const T* end) const {
    return Trim<T>(Read(pixel, v, end), v);
  }

  // As ReadExactly, from scratch that has room for a whole last vector.
  template <class P>
  TF_ROIOPS_INLINE Vector<P> ReadScratch(const P* row, int v) const {
    return Trim<P>(Load(Start(row) + v * kLanes<P>), v);
  }

  template <class T>
  TF_ROIOPS_INLINE void Write(T* pixel, int v, Vector<T> vector) const {
    T* to = Start(pixel) + v * kLanes<T>;
    IsTail(v) ? StoreFirst(to, vector, tail) : Store(to, vector);
  }

  // `stream` promises that `pixel` is on a cache line.
  template <class T>
  TF_ROIOPS_INLINE void WriteAll(T* pixel, const Vector<T>* vectors, bool stream) const {
    if (!kRagged && N * kLanes<T> * sizeof(T) % 64 == 0 && stream) {
      TF_ROIOPS_UNROLL
      for (int v = 0; v < N; ++v) Stream(Start(pixel) + v * kLanes<T>, vectors[v]);
    } else {
      TF_ROIOPS_UNROLL
      for (int v = 0; v < N; ++v) Write(pixel, v, vectors[v]);
    }
  }

  template <class T>
  TF_ROIOPS_INLINE void Prefetch(const T* pixel, int64_t ahead) const {
    // As an integer, since the address may lie past the tensor.
    const uintptr_t address = reinterpret_cast<uintptr_t>(pixel + first) + ahead * sizeof(T);
    TF_ROIOPS_UNROLL
    for (unsigned byte = 0; byte < N * kLanes<T> * sizeof(T); byte += 64) {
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
  visit(Block<N, true>{first, count - (N - 1) * kLanes<T>});
}

// Calls visit(block) for blocks of at most N vectors.
template <class T, int N, class Visit>
TF_ROIOPS_INLINE void ForEachBlock(int channels, Visit visit) {
  int first = 0;
  for (; first + N * kLanes<T> <= channels; first += N * kLanes<T>) {
    visit(Block<N, false>{first, 0});
  }
  if (first < channels) VisitRagged<T, N>(first, channels - first, visit);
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

}  // namespace
}  // namespace tf_roiops::cpu
