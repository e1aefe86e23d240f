#include "cc/cuda/atomic_scatter.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::cuda {
namespace {

// One launch covers all the results. A warp owns kSteps adjacent runs of one of them.
template <class T, bool kNarrow>
struct SweepKernel {
  static constexpr int kSteps = 8;
  struct Part {
    PrecisionOf<T>* sums;
    T* result;
    int64_t elements, first_warp;
  } parts[AtomicSums::kMostResults + 1];

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int64_t warp = thread / kWarp;
    int index = 0;
    while (warp >= parts[index + 1].first_warp) ++index;
    const Part part = parts[index];
    TF_ROIOPS_UNROLLED
    for (int step = 0; step < kSteps; ++step) {
      const int64_t at = ((warp - part.first_warp) * kSteps + step) * kWarp + thread % kWarp;
      if (at >= part.elements) break;
      if constexpr (kNarrow) {
        Narrow(part.sums[at], part.result[at]);
      } else {
        part.sums[at] = 0;
      }
    }
  }
};

template <bool kNarrow>
void Sweep(const Device& device, const std::vector<Tensor>& results,
           const std::vector<void*>& sums) {
  WithElement(results.front().dtype, [&](auto element) {
    using T = decltype(element);
    SweepKernel<T, kNarrow> kernel{};
    int64_t warps = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      const int64_t elements = results[i].shape.elements();
      kernel.parts[i] = {static_cast<PrecisionOf<T>*>(sums[i]), results[i].as<T>(), elements,
                         warps};
      warps += CeilDiv(elements, kernel.kSteps * kWarp);
    }
    kernel.parts[results.size()].first_warp = warps;
    Launch(device, warps * kWarp, kernel);
  });
}

bool IsNarrow(const Tensor& tensor) { return SizeOf(tensor.dtype) == 2; }

}  // namespace

AtomicSums::AtomicSums(const Device& device, std::vector<Tensor> results)
    : device_(device), results_(std::move(results)) {
  if (results_.size() > kMostResults) throw std::logic_error("too many results to sum at once");
  for (const Tensor& result : results_) {
    sums_.push_back(IsNarrow(result) ? device.Scratch<float>(result.shape.elements())
                                     : result.data);
  }
  Sweep<false>(device_, results_, sums_);
}

void AtomicSums::Finish() const {
  if (IsNarrow(results_.front())) Sweep<true>(device_, results_, sums_);
}

}  // namespace tf_roiops::cuda
