#include "cc/convolution/cpu/simd/depthwise.h"

#include "cc/cpu/simd/blocks.h"
#include "cc/cpu/simd/stretches.h"

namespace tf_roiops::convolution::cpu {
namespace {

template <class S, class P>
TF_ROIOPS_INLINE Vector<P> ReadWide(const P* row, int channel, int v) {
  return LoadLow<S::kWidth>(row + channel + v * S::kWidth);
}

// Adds the sample whose first corner is entry `at`, times a row, to `sums`.
template <class T, class S, class P>
TF_ROIOPS_INLINE void AddSample(const Taps<P>& taps, int64_t at, int channel, const P* factors,
                                Vector<P>* sums) {
  Vector<P> sample[S::kVectors];
  TF_ROIOPS_UNROLL
  for (int corner = 0; corner < 4; ++corner, at += taps.pitch) {
    const Vector<P> weight = Broadcast(taps.weights[at]);
    TF_ROIOPS_UNROLL
    for (int v = 0; v < S::kVectors; ++v) {
      const Vector<P> value = S::template Read<T>(taps.addresses[at], channel, v);
      sample[v] = corner ? MulAdd(weight, value, sample[v]) : weight * value;
    }
  }
  TF_ROIOPS_UNROLL
  for (int v = 0; v < S::kVectors; ++v) {
    sums[v] = MulAdd(sample[v], ReadWide<S>(factors, channel, v), sums[v]);
  }
}

template <class T, class P>
void Convolve(const Taps<P>& given, WideRows<P> filters, OutputRows out, bool accumulate) {
  const Taps<P> taps = given;
  ForEachStretch<T>(taps.depth, [&](auto stretch) TF_ROIOPS_LAMBDA {
    using S = decltype(stretch);
    Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
      for (int64_t site = 0; site < taps.rows; ++site) {
        P* row = static_cast<P*>(out.data) + site * out.stride;
        Vector<P> sums[S::kVectors];
        TF_ROIOPS_UNROLL
        for (int v = 0; v < S::kVectors; ++v) {
          sums[v] = accumulate ? ReadWide<S>(row, channel, v) : Vector<P>{};
        }
        for (int64_t tap = 0; tap < taps.corners / 4; ++tap) {
          AddSample<T, S>(taps, 4 * tap * taps.pitch + site, channel,
                          filters.data + tap * filters.stride, sums);
        }
        stretch.Write(row + channel, sums, stretch.tail == S::kWidth, false);
      }
    });
  });
}

template <class T, class P>
void Correlate(const Taps<P>& given, WideRows<P> grads, P* totals) {
  const Taps<P> taps = given;
  ForEachStretch<T>(taps.depth, [&](auto stretch) TF_ROIOPS_LAMBDA {
    using S = decltype(stretch);
    Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
      Vector<P> sums[S::kVectors] = {};
      for (int64_t site = 0; site < taps.rows; ++site) {
        AddSample<T, S>(taps, site, channel, grads.data + site * grads.stride, sums);
      }
      TF_ROIOPS_UNROLL
      for (int v = 0; v < S::kVectors; ++v) sums[v] += ReadWide<S>(totals, channel, v);
      stretch.Write(totals + channel, sums, false, false);
    });
  });
}

template <class T, class P>
void Dot(const Taps<P>& given, WideRows<P> grads, const P* filter, P* dots) {
  const Taps<P> taps = given;
  int visits = 0;
  ForEachStretch<T>(taps.depth, [&](auto stretch) TF_ROIOPS_LAMBDA {
    using S = decltype(stretch);
    for (int64_t site = 0; site < taps.rows; ++site) {
      Vector<P> sums[4] = {};
      Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < S::kVectors; ++v) {
          const Vector<P> grad = ReadWide<S>(grads.data + site * grads.stride, channel, v) *
                                 ReadWide<S>(filter, channel, v);
          TF_ROIOPS_UNROLL
          for (int corner = 0; corner < 4; ++corner) {
            const intptr_t pixel = taps.addresses[corner * taps.pitch + site];
            const Vector<P> sum =
                MulAdd(S::template Read<T>(pixel, channel, v), grad, sums[corner]);
            sums[corner] = v < S::kVectors - 1 ? sum : FirstOr<T>(sum, stretch.tail, sums[corner]);
          }
        }
      });
      P totals[4];
      StoreFourSums<S::kWidth>(totals, sums);
      TF_ROIOPS_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        P& dot = dots[corner * taps.pitch + site];
        dot = visits ? dot + totals[corner] : totals[corner];
      }
    }
    ++visits;
  });
}

template <class P>
void Spread(const Taps<P>& given, WideRows<P> grads, const P* filter) {
  const Taps<P> taps = given;
  ForEachStretch<P>(taps.depth, [&](auto stretch) TF_ROIOPS_LAMBDA {
    using S = decltype(stretch);
    for (int64_t site = 0; site < taps.rows; ++site) {
      Repeat(stretch, [&](int channel) TF_ROIOPS_LAMBDA {
        Vector<P> values[S::kVectors];
        TF_ROIOPS_UNROLL
        for (int v = 0; v < S::kVectors; ++v) {
          values[v] = ReadWide<S>(grads.data + site * grads.stride, channel, v) *
                      ReadWide<S>(filter, channel, v);
        }
        TF_ROIOPS_UNROLL
        for (int corner = 0; corner < 4; ++corner) {
          P* sums = reinterpret_cast<P*>(taps.addresses[corner * taps.pitch + site]) + channel;
          const Vector<P> weight = Broadcast(taps.weights[corner * taps.pitch + site]);
          TF_ROIOPS_UNROLL
          for (int v = 0; v < S::kVectors; ++v, sums += S::kWidth) {
            StoreLow<S::kWidth>(sums, MulAdd(weight, values[v], LoadLow<S::kWidth>(sums)));
          }
        }
      });
    }
  });
}

}  // namespace

template <class P>
template <InstructionSet>
DepthwiseKernels<P> DepthwiseKernels<P>::For(DType dtype) {
  return WithElementType<P>(dtype, [](auto element) {
    using T = decltype(element);
    return DepthwiseKernels<P>{Convolve<T, P>, Correlate<T, P>, Dot<T, P>, Spread<P>};
  });
}
TF_ROIOPS_INSTANTIATE(DepthwiseKernels);

}  // namespace tf_roiops::convolution::cpu
