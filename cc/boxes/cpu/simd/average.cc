#include "cc/boxes/cpu/simd/average.h"

#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::boxes::cpu {
namespace {

// Eight independent sums hide the latency of a multiply-add.
constexpr int kBlockVectors = 8;

template <class P, class Visit>
TF_ROIOPS_INLINE void ForEachTap(const BinRow<P>& row, int bin, Visit visit) {
  const Tap<P>* first = row.columns + row.starts[bin];
  const Tap<P>* last = row.columns + row.starts[bin + 1];
  for (const Tap<P>*y = row.rows, *stop = y + row.row_count; y != stop; ++y) {
    const Tap<P> above = *y;
    for (const Tap<P>* x = first; x != last; ++x) {
      visit(above.offset + x->offset, above.weight * x->weight);
    }
  }
}

template <class T, class B, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE void SumBin(const BinRow<P>& row, int bin, Source map, B block, Vector<T>* sums) {
  const T *pixels = static_cast<const T*>(map.data), *end = static_cast<const T*>(map.end);
  ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
    TF_ROIOPS_UNROLL
    for (int v = 0; v < B::kVectors; ++v) {
      sums[v] = MulAdd(Broadcast(weight), block.Read(pixels + offset, v, end), sums[v]);
    }
  });
}

template <class T, class Out, class P = PrecisionOf<T>>
void SumBins(const BinRow<P> row, Source map, int channels, Out* out, int64_t bin_stride,
             bool stream) {
  for (int bin = 0; bin < row.bins; ++bin) {
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> sums[block.kVectors] = {};
      SumBin<T>(row, bin, map, block, sums);
      block.Write(out + bin * bin_stride, sums, stream);
    });
  }
}

template <class P>
TF_ROIOPS_INLINE bool HasLongBins(const BinRow<P>& row) {
  return int64_t{row.row_count} * row.starts[row.bins] > kLongBin * row.bins;
}

// Calls add(part, sums) for parts of a long bin, and adds up their N vectors of sums.
template <class T, int N, class Add, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE void SumInParts(const BinRow<P>& row, int bin, Vector<T>* totals, Add add) {
  constexpr int kTapsPerPart = 512;
  const int first = row.starts[bin], last = row.starts[bin + 1];
  const int height = kTapsPerPart / Clamp(last - first, 1, kTapsPerPart);
  for (int y = 0; y < row.row_count; y += height) {
    for (int x = first; x < last; x += kTapsPerPart) {
      const int starts[] = {x, x + Min(kTapsPerPart, last - x)};
      Vector<T> sums[N] = {};
      add(BinRow<P>{row.rows + y, Min(height, row.row_count - y), row.columns, starts, 1}, sums);
      TF_ROIOPS_UNROLL
      for (int v = 0; v < N; ++v) totals[v] += sums[v];
    }
  }
}

template <class T, class P = PrecisionOf<T>>
void SumLongBins(const BinRow<P> row, Source map, int channels, OutputOf<T>* out,
                 int64_t bin_stride) {
  for (int bin = 0; bin < row.bins; ++bin) {
    ForEachBlock<T, 4>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> totals[block.kVectors] = {};
      SumInParts<T, block.kVectors>(row, bin, totals,
                                    [&](const BinRow<P>& part, Vector<T>* sums)
                                        TF_ROIOPS_LAMBDA { SumBin<T>(part, 0, map, block, sums); });
      block.Write(out + bin * bin_stride, totals, false);
    });
  }
}

// The weighted sum of R runs of `length` elements, each `origin` past its tap's offset.
template <int R, class T, class Out, class P>
TF_ROIOPS_INLINE void BlendFew(const Tap<P>* taps, int64_t origin, Source map, int length, Out* out,
                               bool stream) {
  Vector<T> weights[R];
  const T *runs[R], *end = static_cast<const T*>(map.end);
  TF_ROIOPS_UNROLL
  for (int r = 0; r < R; ++r) {
    weights[r] = Broadcast(taps[r].weight);
    runs[r] = static_cast<const T*>(map.data) + (origin + taps[r].offset);
  }
  ForEachBlock<T, 4>(length, [&](auto block) TF_ROIOPS_LAMBDA {
    Vector<T> sums[block.kVectors];
    TF_ROIOPS_UNROLL
    for (int r = 0; r < R; ++r) {
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) {
        const Vector<T> value = block.Read(runs[r], v, end);
        sums[v] = r ? MulAdd(weights[r], value, sums[v]) : weights[r] * value;
      }
    }
    block.Write(out, sums, stream);
  });
}

// As BlendFew, for any number of taps. Most bins have two to four along an axis, and with those
// in registers the loop over channels has nothing else to do.
template <class T, class Out, class P>
TF_ROIOPS_INLINE void Blend(const Tap<P>* taps, int count, int64_t origin, Source map, int length,
                            Out* out, bool stream) {
  if (count == 2) return BlendFew<2, T>(taps, origin, map, length, out, stream);
  if (count == 3) return BlendFew<3, T>(taps, origin, map, length, out, stream);
  if (count == 4) return BlendFew<4, T>(taps, origin, map, length, out, stream);
  const Tap<P> only_row{origin, 1};
  const int starts[] = {0, count};
  SumBins<T>(BinRow<P>{&only_row, 1, taps, starts, 1}, map, length, out, 0, stream);
}

// With few channels, as in a position-sensitive bin, each tap is a cache miss and little else.
template <class T, class P>
TF_ROIOPS_INLINE void PrefetchTaps(const BinRow<P>& row, Source map, int channels) {
  const int starts[] = {0, row.starts[row.bins]};
  const BinRow<P> all{row.rows, row.row_count, row.columns, starts, 1};
  ForEachTap(all, 0, [&](int64_t offset, P) TF_ROIOPS_LAMBDA {
    __builtin_prefetch(static_cast<const T*>(map.data) + offset);
    __builtin_prefetch(static_cast<const T*>(map.data) + offset + channels - 1);
  });
}

template <class T, class P = PrecisionOf<T>>
void Gather(const BinRow<P>& bins, Source map, int channels, void* output, int64_t bin_stride,
            bool stream) {
  const BinRow<P> row = bins;
  auto* out = static_cast<OutputOf<T>*>(output);
  // Blending one axis at a time shortens the sums, unless the rows alone are many.
  if (!row.stretch_length || row.row_count < 2 || row.row_count > kLongBin) {
    if (HasLongBins(row)) return SumLongBins<T>(row, map, channels, out, bin_stride);
    if (channels * sizeof(T) <= 128) PrefetchTaps<T>(row, map, channels);
    return SumBins<T>(row, map, channels, out, bin_stride, stream);
  }
  alignas(64) P line[kLongestStretch + kWidestVector];
  Blend<T>(row.rows, row.row_count, row.stretch_start, map, row.stretch_length, line, false);
  for (int bin = 0; bin < row.bins; ++bin) {
    Blend<P>(row.columns + row.starts[bin], row.starts[bin + 1] - row.starts[bin],
             -row.stretch_start, {line, line + row.stretch_length + kWidestVector}, channels,
             out + bin * bin_stride, stream);
  }
}

template <class T, class P = PrecisionOf<T>>
void GatherPixels(const BinRow<P>& row, const PixelColumns& given, Source map, int channels,
                  void* out) {
  if constexpr (sizeof(P) == 4) {
    const PixelColumns columns = given;
    alignas(64) P line[kLongestStretch + 2 * kWidestVector];
    Blend<T>(row.rows, row.row_count, row.stretch_start, map, row.stretch_length, line, false);
    Store(line + row.stretch_length, Floats{});
    const Ints packed = FoursPackedTo(channels);
    for (int64_t bin = 0, bins = row.bins; bin < bins; bin += kLanes<T> / 4) {
      Floats sum{};
      for (int64_t at = bin, tap = 0; tap < columns.taps; ++tap, at += columns.pitch) {
        const auto address = [&](int i) TF_ROIOPS_LAMBDA { return line + columns.offsets[at + i]; };
        sum = MulAdd(Load(columns.weights + 4 * at), LoadFours(address), sum);
      }
      StoreFirst(static_cast<OutputOf<T>*>(out) + bin * channels, Permute(sum, packed),
                 int(bins - bin) * channels);
    }
  }
}

// Spreads the bins along a line, and then the line over the rows.
template <class T, class P = PrecisionOf<T>>
void ScatterPixels(const BinRow<P>& bins, BinGradients grad, int channels, P* sums) {
  if constexpr (sizeof(P) == 4) {
    const BinRow<P> row = bins;
    const T *from = static_cast<const T*>(grad.source.data),
            *end = static_cast<const T*>(grad.source.end);
    alignas(64) P line[kLongestStretch + kWidestVector];
    for (int i = 0; i < row.stretch_length; i += kLanes<P>) Store(line + i, Floats{});
    const Tap<P>* x = row.columns;
    for (int bin = 0; bin < row.bins; ++bin, from += channels) {
      const Floats value = end - from >= 4 ? LoadLow<4>(from) : LoadBefore(from, end);
      for (const Tap<P>* stop = row.columns + row.starts[bin + 1]; x != stop; ++x) {
        P* to = line + (x->offset - row.stretch_start);
        StoreLow<4>(to, MulAdd(Broadcast(x->weight), value, LoadLow<4>(to)));
      }
    }
    for (const Tap<P>* y = row.rows; y != row.rows + row.row_count; ++y) {
      P* to = sums + (y->offset + row.stretch_start);
      const Floats weight = Broadcast(y->weight);
      for (int i = 0; i < row.stretch_length; i += kLanes<P>) {
        Store(to + i, MulAdd(weight, Load(line + i), Load(to + i)));
      }
    }
  }
}

// One vector of a bin whose channels are spread out.
template <class T, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE Vector<T> SumStrided(const BinRow<P>& row, int bin, const T* pixels,
                                      int64_t channel_stride, int count) {
  Vector<T> sum{};
  ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
    const auto channel = [&](int lane) TF_ROIOPS_LAMBDA {
      return pixels[offset + Min(lane, count - 1) * channel_stride];
    };
    Vector<T> values;
    if constexpr (sizeof(T) != 2) {
      TF_ROIOPS_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane) values[lane] = channel(lane);
    } else {
      HalfWords halves;
      TF_ROIOPS_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane) halves[lane] = channel(lane).bits;
      values = Load(reinterpret_cast<const T*>(&halves));
    }
    sum = MulAdd(Broadcast(weight), values, sum);
  });
  return sum;
}

template <class T, class P = PrecisionOf<T>>
void GatherStrided(const BinRow<P>& row, Source map, int64_t channel_stride, int channels,
                   void* out, int64_t bin_stride) {
  for (int first = 0; first < channels; first += kLanes<T>) {
    const T* pixels = static_cast<const T*>(map.data) + first * channel_stride;
    for (int bin = 0; bin < row.bins; ++bin) {
      Vector<T> total{};
      if (HasLongBins(row)) {
        SumInParts<T, 1>(row, bin, &total,
                         [&](const BinRow<P>& part, Vector<T>* sum) TF_ROIOPS_LAMBDA {
                           *sum = SumStrided(part, 0, pixels, channel_stride, channels - first);
                         });
      } else {
        total = SumStrided(row, bin, pixels, channel_stride, channels - first);
      }
      StoreFirst(static_cast<OutputOf<T>*>(out) + bin * bin_stride + first, total,
                 channels - first);
    }
  }
}

template <class T, class P = PrecisionOf<T>>
void Scatter(const BinRow<P>& bins, BinGradients grad, int channels, P* sums) {
  const BinRow<P> row = bins;
  const T* end = static_cast<const T*>(grad.source.end);
  for (int bin = 0; bin < row.bins; ++bin) {
    if (row.starts[bin] == row.starts[bin + 1]) continue;
    const T* from = static_cast<const T*>(grad.source.data) + bin * grad.bin_stride;
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      block.template Prefetch<T>(grad.Ahead(from));
      Vector<T> values[block.kVectors];
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) values[v] = block.ReadExactly(from, v, end);
      ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < block.kVectors; ++v) {
          block.AddTo(sums + offset, v, Broadcast(weight), values[v]);
        }
      });
    });
  }
}

// Both branches add the same numbers in the same order.
template <class T, class P = PrecisionOf<T>>
P Dot(const BinRow<P>& row, Source map, int64_t channel_stride, int channels, Source grad) {
  const T *from = static_cast<const T*>(grad.data), *end = static_cast<const T*>(grad.end);
  Vector<T> total{};
  if (channel_stride == 1) {
    ForEachBlock<T, kBlockVectors>(channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> sums[block.kVectors] = {};
      SumBin<T>(row, 0, map, block, sums);
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) {
        total += block.template Trim<T>(sums[v] * block.Read(from, v, end), v);
      }
    });
    return SumOfLanes<T>(total);
  }
  for (int first = 0; first < channels; first += kLanes<T>) {
    const T* pixels = static_cast<const T*>(map.data) + first * channel_stride;
    const Vector<T> sum = SumStrided(row, 0, pixels, channel_stride, channels - first);
    total += KeepFirst<T>(sum * LoadBefore(from + first, end), channels - first);
  }
  return SumOfLanes<T>(total);
}

}  // namespace

template <class P>
template <InstructionSet>
AverageKernels<P> AverageKernels<P>::For(DType dtype) {
  return WithMapType<P>(dtype, [](auto element) {
    using T = decltype(element);
    using Out = OutputOf<T>;
    return AverageKernels<P>{Gather<T>,          GatherStrided<T>, GatherPixels<T>,
                             ScatterPixels<Out>, Scatter<Out>,     Dot<Out>};
  });
}
TF_ROIOPS_INSTANTIATE(AverageKernels);

}  // namespace tf_roiops::boxes::cpu
