#include "cc/convolution/cpu/simd/depthwise.h"

#include "cc/cpu/simd/blocks.h"
#include "cc/cpu/simd/reduce.h"

namespace tf_roiops::convolution::cpu {
namespace {

// Adds the sample whose first corner is entry `at`, times a row, to `sums`.
template <class T, class B, class P>
TF_ROIOPS_INLINE void AddSample(const Taps<P>& taps, int64_t at, B block, const P* factors,
                                Vector<P>* sums) {
  Vector<P> sample[B::kVectors];
  TF_ROIOPS_UNROLL
  for (int corner = 0; corner < 4; ++corner, at += taps.pitch) {
    const Vector<P> weight = Broadcast(taps.weights[at]);
    TF_ROIOPS_UNROLL
    for (int v = 0; v < B::kVectors; ++v) {
      const Vector<P> value = block.template ReadPadded<T>(taps.addresses[at], v);
      sample[v] = corner ? MulAdd(weight, value, sample[v]) : weight * value;
    }
  }
  TF_ROIOPS_UNROLL
  for (int v = 0; v < B::kVectors; ++v) {
    sums[v] = MulAdd(sample[v], block.ReadPadded(factors, v), sums[v]);
  }
}

template <class T, class P>
void Convolve(const Taps<P>& given, WidenedRows<P> filters, OutputRows out, bool accumulate) {
  const Taps<P> taps = given;
  ForEachBlockShape<T>(taps.depth, [&](auto shape) TF_ROIOPS_LAMBDA {
    using B = decltype(shape);
    Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
      for (int64_t location = 0; location < taps.rows; ++location) {
        P* row = static_cast<P*>(out.data) + location * out.stride;
        Vector<P> sums[B::kVectors];
        TF_ROIOPS_UNROLL
        for (int v = 0; v < B::kVectors; ++v) {
          sums[v] = accumulate ? block.ReadPadded(row, v) : Vector<P>{};
        }
        for (int64_t tap = 0; tap < taps.corners / 4; ++tap) {
          AddSample<T, B>(taps, 4 * tap * taps.pitch + location, block,
                          filters.data + tap * filters.stride, sums);
        }
        block.Write(row, sums, false, block.tail == B::kWidth);
      }
    });
  });
}

template <class T, class P>
void Correlate(const Taps<P>& given, WidenedRows<P> grads, P* totals) {
  const Taps<P> taps = given;
  ForEachBlockShape<T>(taps.depth, [&](auto shape) TF_ROIOPS_LAMBDA {
    using B = decltype(shape);
    Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
      Vector<P> sums[B::kVectors] = {};
      for (int64_t location = 0; location < taps.rows; ++location) {
        AddSample<T, B>(taps, location, block, grads.data + location * grads.stride, sums);
      }
      TF_ROIOPS_UNROLL
      for (int v = 0; v < B::kVectors; ++v) sums[v] += block.ReadPadded(totals, v);
      block.Write(totals, sums, false);
    });
  });
}

template <class T, class P>
void Dot(const Taps<P>& given, WidenedRows<P> grads, const P* filter, P* dots) {
  const Taps<P> taps = given;
  int visits = 0;
  ForEachBlockShape<T>(taps.depth, [&](auto shape) TF_ROIOPS_LAMBDA {
    using B = decltype(shape);
    for (int64_t location = 0; location < taps.rows; ++location) {
      Vector<P> sums[4] = {};
      Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
        TF_ROIOPS_UNROLL
        for (int v = 0; v < B::kVectors; ++v) {
          const Vector<P> grad = block.ReadPadded(grads.data + location * grads.stride, v) *
                                 block.ReadPadded(filter, v);
          TF_ROIOPS_UNROLL
          for (int corner = 0; corner < 4; ++corner) {
            const intptr_t pixel = taps.addresses[corner * taps.pitch + location];
            const Vector<P> sum =
                MulAdd(block.template ReadPadded<T>(pixel, v), grad, sums[corner]);
            sums[corner] = v < B::kVectors - 1 ? sum : FirstOr<T>(sum, shape.tail, sums[corner]);
          }
        }
      });
      P totals[4];
      StoreFourSums<B::kWidth>(totals, sums);
      TF_ROIOPS_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        P& dot = dots[corner * taps.pitch + location];
        dot = visits ? dot + totals[corner] : totals[corner];
      }
    }
    ++visits;
  });
}

template <class P>
void Scatter(const Taps<P>& given, WidenedRows<P> grads, const P* filter) {
  const Taps<P> taps = given;
  ForEachBlockShape<P>(taps.depth, [&](auto shape) TF_ROIOPS_LAMBDA {
    using B = decltype(shape);
    for (int64_t location = 0; location < taps.rows; ++location) {
      Repeat(shape, [&](B block) TF_ROIOPS_LAMBDA {
        Vector<P> values[B::kVectors];
        TF_ROIOPS_UNROLL
        for (int v = 0; v < B::kVectors; ++v) {
          values[v] = block.ReadPadded(grads.data + location * grads.stride, v) *
                      block.ReadPadded(filter, v);
        }
        TF_ROIOPS_UNROLL
        for (int corner = 0; corner < 4; ++corner) {
          P* sums =
              reinterpret_cast<P*>(taps.addresses[corner * taps.pitch + location]) + block.first;
          const Vector<P> weight = Broadcast(taps.weights[corner * taps.pitch + location]);
          TF_ROIOPS_UNROLL
          for (int v = 0; v < B::kVectors; ++v, sums += B::kWidth) {
            StoreLow<B::kWidth>(sums, MulAdd(weight, values[v], LoadLow<B::kWidth>(sums)));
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
    return DepthwiseKernels<P>{Convolve<T, P>, Correlate<T, P>, Dot<T, P>, Scatter<P>};
  });
}
TF_ROIOPS_INSTANTIATE(DepthwiseKernels);

}  // namespace tf_roiops::convolution::cpu
