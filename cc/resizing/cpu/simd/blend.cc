#include "cc/resizing/cpu/simd/blend.h"

#include "cc/cpu/simd/blocks.h"
#include "cc/cpu/simd/shuffle.h"

namespace tf_roiops::resizing::cpu {
namespace {

// Fills `sums` with N vectors of one output. load(run, n) reads vector n from a tap's run.
template <int N, class From, class P, class LoadPart>
TF_ROIOPS_INLINE void AddUp(const From* from, RunPlaces places, const Tap<P>* tap,
                            const Tap<P>* end, LoadPart load, Vector<P>* sums) {
  // -0 is the one number that changes nothing when it is added.
  TF_ROIOPS_UNROLL
  for (int n = 0; n < N; ++n) sums[n] = Broadcast(tap == end ? P(0) : P(-0.));
  for (; tap != end; ++tap) {
    const From* run = from + (tap->index - places.first) * places.stride;
    // Otherwise the compiler works out an address for each vector, which takes longer than its
    // load.
    asm("" : "+r"(run));
    const Vector<P> weight = Broadcast(tap->weight);
    TF_ROIOPS_UNROLL
    for (int n = 0; n < N; ++n) sums[n] = MulAdd(load(run, n), weight, sums[n]);
  }
}

// Calls write(to, first tap, end of taps) for each output.
template <class To, class P, class Write>
TF_ROIOPS_INLINE void ForEachSum(const Blend<P>& blend, Write write) {
  const Tap<P>* tap = blend.taps + blend.sums[-1].end;
  for (const Sum *sum = blend.sums, *last = sum + blend.count; sum != last; ++sum) {
    const Tap<P>* end = blend.taps + sum->end;
    write(
        static_cast<To*>(blend.to) + (sum->index - blend.to_places.first) * blend.to_places.stride,
        tap, end);
    tap = end;
  }
}

// Writes N vectors. The last starts at `last`, and so may overlap the one before it.
template <int N, bool kStream = false, class From, class To, class P>
TF_ROIOPS_INLINE void WriteVectors(const From* from, RunPlaces places, const Tap<P>* tap,
                                   const Tap<P>* end, To* to, int64_t last = (N - 1) * kLanes<P>) {
  const auto at = [&](int n) TF_ROIOPS_LAMBDA { return n == N - 1 ? last : n * kLanes<P>; };
  Vector<P> sums[N];
  AddUp<N>(
      from, places, tap, end,
      [&](const From* run, int n) TF_ROIOPS_LAMBDA { return Load(run + at(n)); }, sums);
  TF_ROIOPS_UNROLL
  for (int n = 0; n < N; ++n) kStream ? Stream(to + at(n), sums[n]) : Store(to + at(n), sums[n]);
}

// Returns one vector of an output. It may reach past the end of the runs.
template <class From, class P>
TF_ROIOPS_INLINE Vector<P> AddUpOne(const From* from, const Blend<P>& blend, const Tap<P>* tap,
                                    const Tap<P>* end) {
  const auto load = [&](const From* run, int) TF_ROIOPS_LAMBDA {
    return LoadBefore(run, static_cast<const From*>(blend.from.end));
  };
  Vector<P> sum;
  AddUp<1>(from, blend.from_places, tap, end, load, &sum);
  return sum;
}

// For runs that are shorter than a vector.
template <class From, class To, class P>
void BlendShort(const Blend<P> blend) {
  // Where the outputs are adjacent, a whole vector may spill into those that are yet to be written.
  const Sum &first = blend.sums[0], &last = blend.sums[blend.count - 1];
  const bool adjacent =
      blend.to_places.stride == blend.length && last.index - first.index == blend.count - 1;
  int64_t room = adjacent ? blend.count * blend.length : 0;
  ForEachSum<To>(blend, [&](To* to, const Tap<P>* tap, const Tap<P>* end) TF_ROIOPS_LAMBDA {
    StoreFirst(to, AddUpOne(static_cast<const From*>(blend.from.data), blend, tap, end),
               room >= kLanes<P> ? kLanes<P> : blend.length);
    room -= blend.length;
  });
}

// For runs of up to N vectors, and of more than N - 1.
template <int N, class From, class To, class P>
void BlendFitting(const Blend<P> blend) {
  ForEachSum<To>(blend, [&](To* to, const Tap<P>* tap, const Tap<P>* end) TF_ROIOPS_LAMBDA {
    WriteVectors<N>(static_cast<const From*>(blend.from.data), blend.from_places, tap, end, to,
                    blend.length - kLanes<P>);
  });
}

// Writes the whole vectors from `at` up to `stop`, and returns where they end.
template <bool kStream, class From, class To, class P>
TF_ROIOPS_INLINE int64_t WriteBetween(const From* from, RunPlaces places, const Tap<P>* tap,
                                      const Tap<P>* end, To* to, int64_t at, int64_t stop) {
  for (; at + 8 * kLanes<P> <= stop; at += 8 * kLanes<P>)
    WriteVectors<8, kStream>(from + at, places, tap, end, to + at);
  for (; at + 2 * kLanes<P> <= stop; at += 2 * kLanes<P>)
    WriteVectors<2, kStream>(from + at, places, tap, end, to + at);
  if (at + kLanes<P> > stop) return at;
  WriteVectors<1, kStream>(from + at, places, tap, end, to + at);
  return at + kLanes<P>;
}

template <class From, class To, class P>
void BlendLong(const Blend<P> blend) {
  const From* from = static_cast<const From*>(blend.from.data);
  ForEachSum<To>(blend, [&](To* to, const Tap<P>* tap, const Tap<P>* end) TF_ROIOPS_LAMBDA {
    if (WriteBetween<false>(from, blend.from_places, tap, end, to, 0, blend.length) < blend.length)
      WriteVectors<1>(from, blend.from_places, tap, end, to, blend.length - kLanes<P>);
  });
}

// Streams whole cache lines. The partial ones at either end get ordinary stores.
template <class From, class To, class P>
void BlendStreaming(const Blend<P> blend) {
  constexpr int kLine = 64 / sizeof(To);
  const From* from = static_cast<const From*>(blend.from.data);
  ForEachSum<To>(blend, [&](To* to, const Tap<P>* tap, const Tap<P>* end) TF_ROIOPS_LAMBDA {
    const int64_t head =
        Min<int64_t>(-reinterpret_cast<uintptr_t>(to) % 64 / sizeof(To), blend.length);
    const int64_t tail = head + (blend.length - head) / kLine * kLine;
    WriteBetween<true>(from, blend.from_places, tap, end, to, head, tail);
    for (int64_t at = head ? 0 : tail; at < blend.length;) {
      const int count = Min<int64_t>((at < head ? head : blend.length) - at, kLanes<P>);
      StoreFirst(to + at, AddUpOne(from + at, blend, tap, end), count);
      at = at + count == head ? tail : at + count;
    }
  });
}

// A longer sum is made in halves, or its rounding errors would add up to a visible share.
constexpr int kLongestSum = 2048;

template <class From, class P>
Vector<P> AddUpInHalves(const From* from, const Blend<P>& blend, const Tap<P>* tap,
                        const Tap<P>* end) {
  if (end - tap > kLongestSum / 8) {
    const Tap<P>* middle = tap + (end - tap) / 2;
    return AddUpInHalves(from, blend, tap, middle) + AddUpInHalves(from, blend, middle, end);
  }
  return AddUpOne(from, blend, tap, end);
}

template <class From, class To, class P>
void BlendManyTaps(const Blend<P> blend) {
  const From* from = static_cast<const From*>(blend.from.data);
  ForEachSum<To>(blend, [&](To* to, const Tap<P>* tap, const Tap<P>* end) TF_ROIOPS_LAMBDA {
    for (int64_t at = 0; at < blend.length; at += kLanes<P>) {
      StoreFirst(to + at, AddUpInHalves(from + at, blend, tap, end),
                 Min<int64_t>(blend.length - at, kLanes<P>));
    }
  });
}

template <class From, class To, class P = PrecisionOf<To>>
void BlendRuns(const Blend<P>& blend) {
  if (blend.sums[blend.count - 1].end - blend.sums[-1].end > int64_t{kLongestSum} * blend.count)
    return BlendManyTaps<From, To>(blend);
  if (blend.length < kLanes<P>) return BlendShort<From, To>(blend);
  if (blend.stream) return BlendStreaming<From, To>(blend);
  switch (CeilDiv(blend.length, kLanes<P>)) {
    case 1:
      return BlendFitting<1, From, To>(blend);
    case 2:
      return BlendFitting<2, From, To>(blend);
    case 3:
      return BlendFitting<3, From, To>(blend);
    case 4:
      return BlendFitting<4, From, To>(blend);
    case 6:
      return BlendFitting<6, From, To>(blend);
    default:
      return BlendLong<From, To>(blend);
  }
}

// Shuffles within 16 bytes are the cheapest, so those come first.
template <class P>
TF_ROIOPS_INLINE void TransposeSquare(Vector<P>* vectors) {
  constexpr int kInner = 16 / sizeof(P);
  TF_ROIOPS_UNROLL
  for (int i = 0; i < kLanes<P>; i += kInner) TransposeRuns<1, kInner>(vectors + i);
  TF_ROIOPS_UNROLL
  for (int i = 0; i < kInner; ++i) TransposeRuns<kInner, kLanes<P>>(vectors + i);
}

// A group that is short of rows repeats its last.
template <class T, class P>
TF_ROIOPS_INLINE void FindRows(T* data, const RowGroup<P>& group, int first, T** rows) {
  TF_ROIOPS_UNROLL
  for (int i = 0; i < kLanes<P>; ++i)
    rows[i] = data + group.starts[Min(first + i, group.count - 1)];
}

template <class T, class P = PrecisionOf<T>>
void Interleave(Source source, const RowGroup<P>& given) {
  const RowGroup<P> group = given;
  for (int first = 0; first < kGroup; first += kLanes<P>) {
    const T* rows[kLanes<P>];
    FindRows(static_cast<const T*>(source.data), group, first, rows);
    const auto square = [&](int at, auto load) TF_ROIOPS_LAMBDA {
      Vector<P> vectors[kLanes<P>];
      TF_ROIOPS_UNROLL
      for (int i = 0; i < kLanes<P>; ++i) vectors[i] = load(rows[i] + at);
      TransposeSquare<P>(vectors);
      TF_ROIOPS_UNROLL
      for (int i = 0; i < kLanes<P>; ++i)
        Store(group.interleaved + (at + i) * kGroup + first, vectors[i]);
    };
    if (group.length < kLanes<P>) {
      square(0, [&](const T* at) { return LoadBefore(at, static_cast<const T*>(source.end)); });
      continue;
    }
    for (int at = 0; at < group.length; at += kLanes<P>) {
      square(Min(at, group.length - kLanes<P>),
             [](const T* from) TF_ROIOPS_LAMBDA { return Load(from); });
    }
  }
}

template <class T, class P = PrecisionOf<T>>
void Deinterleave(void* data, const RowGroup<P>& given) {
  const RowGroup<P> group = given;
  for (int first = 0; first < group.count; first += kLanes<P>) {
    T* rows[kLanes<P>];
    FindRows(static_cast<T*>(data), group, first, rows);
    const auto square = [&](int at, auto store) TF_ROIOPS_LAMBDA {
      Vector<P> vectors[kLanes<P>];
      TF_ROIOPS_UNROLL
      for (int i = 0; i < kLanes<P>; ++i)
        vectors[i] = Load(group.interleaved + (at + i) * kGroup + first);
      TransposeSquare<P>(vectors);
      TF_ROIOPS_UNROLL
      for (int i = 0; i < kLanes<P>; ++i) store(rows[i] + at, vectors[i]);
    };
    if (group.length < kLanes<P>) {
      square(0, [&](T* to, Vector<P> vector) { StoreFirst(to, vector, group.length); });
      continue;
    }
    for (int at = 0; at < group.length; at += kLanes<P>) {
      square(Min(at, group.length - kLanes<P>),
             [](T* to, Vector<P> vector) TF_ROIOPS_LAMBDA { Store(to, vector); });
    }
  }
}

}  // namespace

template <class P>
template <InstructionSet>
BlendKernels<P> BlendKernels<P>::For(DType dtype) {
  return WithMapType<P>(dtype, [](auto element) {
    using T = decltype(element);
    using Out = OutputOf<T>;
    return BlendKernels<P>{BlendRuns<T, P>, BlendRuns<P, Out>, BlendRuns<T, Out>, Interleave<T>,
                           Deinterleave<Out>};
  });
}
TF_ROIOPS_INSTANTIATE(BlendKernels);

}  // namespace tf_roiops::resizing::cpu
