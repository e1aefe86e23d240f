// Each corner of each sample is a term of the sorted scatter, and goes to its pixel's group.
#include "cc/cuda/scatter_batches.h"
#include "cc/sampling/cuda/call.h"

namespace tf_roiops::sampling::cuda {
namespace {

// A thread owns the terms of one sample.
template <class Sampling>
struct ListTermsKernel {
  using P = typename Sampling::P;
  static constexpr int kRegisters = RegistersFor<P>(96);
  Sampling sampler;
  int64_t first_row, first_cell;
  Destinations destinations;
  P* weights;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    constexpr int kCorners = Sampling::S::kCorners;
    const int first_term = thread * kCorners, point = TakeDigit(thread, sampler.problem.points);
    const auto row = sampler.RowAt(first_row + thread);
    const auto sample = sampler.SampleOf(row, point);
    TF_ROIOPS_UNROLLED
    for (int corner = 0; corner < kCorners; ++corner) {
      const int pixel = sample.Pixel(corner);
      const P weight = weights[first_term + corner] = sample.stencil.Weight(corner) * sample.weight;
      destinations.Set(first_term + corner, pixel < 0 || weight == 0
                                                ? destinations.rows
                                                : uint32_t(sampler.Cell(row, pixel) - first_cell));
    }
  }
};

template <class T>
struct Terms {
  const T* grad;
  const PrecisionOf<T>* weights;
  int per_row, depth;

  template <class V>
  TF_ROIOPS_DEVICE void AddTo(V& sum, int term, int place) const {
    sum.Add(weights[term], grad + int64_t{term / per_row} * depth + place);
  }
};

template <class T, class Sampling>
void Scatter(const Call& call, const Sampling& sampler, T* gradient) {
  using P = PrecisionOf<T>;
  const Problem& problem = call.problem;
  const int per_row = problem.points * Sampling::S::kCorners;
  const int64_t cells = int64_t{problem.pixels} * problem.groups;
  const int64_t term_bytes =
      SortedScatter::kBytesPerTerm + sizeof(P) * (1 + CeilDiv(problem.depth, kScatterBlock));
  const ScatterBatches batches(call.device, problem.images, problem.queries * problem.groups,
                               per_row * term_bytes, cells);
  const SortedScatter scatter(call.device, batches.length * per_row, batches.together * cells,
                              problem.depth, problem.dtype);
  P* weights = call.device.Scratch<P>(batches.length * per_row);
  P* carried = batches.cuts_images() ? call.device.Scratch<P>(cells * problem.depth) : nullptr;
  batches.ForEach([&](const ScatterBatches::Batch& batch) {
    Launch(call.device, batch.count * problem.points,
           ListTermsKernel<Sampling>{sampler, batch.first, batch.image * cells,
                                     scatter.ToFill(batch.images * cells), weights});
    const Terms<T> terms{static_cast<const T*>(call.grad) + batch.first * problem.depth, weights,
                         per_row, problem.depth};
    const RowTarget<T> target{gradient + batch.image * cells * problem.depth, carried, batch.opens,
                              batch.closes};
    WithWidth<T>(problem.depth, call.address_bits, [&](auto access) {
      scatter.Sum<decltype(access)>(batch.count * per_row, batch.images * cells, terms, target);
    });
  });
}

}  // namespace

void SortedMapGradient(const Call& call, const Tensor& gradient) {
  WithElement(call.problem.dtype, [&](auto element) {
    using T = decltype(element);
    WithSampler<T>(call, [&](auto sampler) { Scatter(call, sampler, gradient.as<T>()); });
  });
}

}  // namespace tf_roiops::sampling::cuda
