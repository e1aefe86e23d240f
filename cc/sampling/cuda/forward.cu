#include "cc/sampling/cuda/call.h"

namespace tf_roiops::sampling::cuda {
namespace {

// Finding a pixel costs more than reading it, so a thread takes a few packs. With packs of one
// element, four of them cover an RGB pixel.
template <class A>
constexpr int kPacks = A::N == 1                    ? 4
                       : sizeof(typename A::T) == 2 ? 1
                                                    : 2;

// A thread owns every `lanes`-th pack of one row.
template <class A, class Sampling>
struct ForwardKernel {
  using V = typename A::V;
  static constexpr int kRegisters =
      RegistersFor<typename A::P>(Sampling::S::kCorners > 4 ? 128 : 80);
  Sampling sampler;
  int lanes;
  typename A::Out* output;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int first = TakeDigit(thread, lanes) * A::N, depth = sampler.problem.depth;
    const auto row = sampler.RowAt(thread);
    V sums[kPacks<A>] = {};
    TF_ROIOPS_NOT_UNROLLED
    for (int point = 0; point < sampler.problem.points; ++point) {
      const auto sample = sampler.SampleOf(row, point);
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < Sampling::S::kCorners; ++corner) {
        const int pixel = sample.Pixel(corner);
        const auto weight = sample.stencil.Weight(corner) * sample.weight;
        TF_ROIOPS_UNROLLED
        for (int pack = 0; pack < kPacks<A>; ++pack) {
          const int channel = first + pack * lanes * A::N;
          V value{};
          if (pixel >= 0 && channel < depth) {
            value = V::Load(sampler.map() + sampler.Cell(row, pixel) * depth + channel);
          }
          sums[pack].Add(weight, value);
        }
      }
    }
    TF_ROIOPS_UNROLLED
    for (int pack = 0; pack < kPacks<A>; ++pack) {
      const int channel = first + pack * lanes * A::N;
      if (channel < depth) sums[pack].Store(output + thread * depth + channel);
    }
  }
};

}  // namespace

void Forward(const Call& call, void* output) {
  const Problem& problem = call.problem;
  WithMapAccess(problem.map_dtype, problem.depth, call.address_bits, [&](auto access) {
    using A = decltype(access);
    using T = typename A::T;
    const int lanes = CeilDiv(problem.depth / A::N, kPacks<A>);
    WithSampler<T>(call, [&](auto sampler) {
      Launch(call.device, problem.images * problem.queries * problem.groups * lanes,
             ForwardKernel<A, decltype(sampler)>{sampler, lanes,
                                                 static_cast<typename A::Out*>(output)});
    });
  });
}

}  // namespace tf_roiops::sampling::cuda
