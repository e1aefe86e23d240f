#include "cc/cpu/simd/sample.h"

#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::cpu {
namespace {

template <class T, class P>
struct CornerPixels {
  T* pixel[4];
  Vector<P> weight[4];

  TF_ROIOPS_INLINE CornerPixels(const Corners<P>& corners, T* map, int64_t pixel_stride) {
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      pixel[corner] = map + corners.pixel[corner] * pixel_stride;
      weight[corner] = Broadcast(corners.weight[corner]);
    }
  }
};

template <class T, class P = PrecisionOf<T>>
void Read(const Samples<P>& given, Source map, P* rows, int64_t row_stride) {
  const Samples<P> samples = given;
  const T* end = static_cast<const T*>(map.end);
  for (int64_t i = 0; i < samples.count; ++i) {
    const Corners<P>& corners = samples.corners[i * samples.stride];
    P* row = rows + i * row_stride;
    if (corners.pixel[0] < 0) {
      for (int c = 0; c < samples.channels; c += kLanes<T>) {
        StoreFirst(row + c, Broadcast(corners.weight[0]), samples.channels - c);
      }
      continue;
    }
    const CornerPixels<const T, P> at(corners, static_cast<const T*>(map.data),
                                      samples.pixel_stride);
    ForEachBlock<T, 4>(samples.channels, [&](auto block) TF_ROIOPS_LAMBDA {
      Vector<T> sums[block.kVectors];
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) {
        sums[v] = at.weight[0] * block.Read(at.pixel[0], v, end);
        TF_ROIOPS_UNROLL
        for (int corner = 1; corner < 4; ++corner) {
          sums[v] = MulAdd(at.weight[corner], block.Read(at.pixel[corner], v, end), sums[v]);
        }
      }
      block.WriteAll(row, sums, false);
    });
  }
}

template <class T, class P = PrecisionOf<T>>
void CornerDots(const Samples<P>& given, Source map, const P* rows, int64_t row_stride, P* dots) {
  const Samples<P> samples = given;
  const T* end = static_cast<const T*>(map.end);
  for (int64_t i = 0; i < samples.count; ++i) {
    const Corners<P>& corners = samples.corners[i * samples.stride];
    if (corners.pixel[0] < 0) continue;
    const CornerPixels<const T, P> at(corners, static_cast<const T*>(map.data),
                                      samples.pixel_stride);
    Vector<T> sums[2][4] = {};
    ForEachBlock<T, 2>(samples.channels, [&](auto block) TF_ROIOPS_LAMBDA {
      TF_ROIOPS_UNROLL
      for (int v = 0; v < block.kVectors; ++v) {
        const Vector<T> value = block.ReadScratch(rows + i * row_stride, v);
        TF_ROIOPS_UNROLL
        for (int corner = 0; corner < 4; ++corner) {
          Vector<T>& sum = sums[v][corner];
          sum = MulAdd(value, block.ReadExactly(at.pixel[corner], v, end), sum);
        }
      }
    });
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      dots[4 * i + corner] = SumOfLanes<T>(sums[0][corner] + sums[1][corner]);
    }
  }
}

}  // namespace

template <class P>
template <InstructionSet>
SampleKernels<P> SampleKernels<P>::For(DType dtype) {
  return WithElementType<P>(dtype, [](auto element) {
    using T = decltype(element);
    return SampleKernels<P>{Read<T>, CornerDots<T>};
  });
}
TF_ROIOPS_INSTANTIATE(SampleKernels);

}  // namespace tf_roiops::cpu
