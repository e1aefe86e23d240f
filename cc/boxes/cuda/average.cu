// The forward pass of the box ops that average.
#include "cc/boxes/cuda/repack.h"
#include "cc/boxes/cuda/thread.h"

namespace tf_roiops::boxes::cuda {
namespace {

// A thread owns a few packs of one bin.
template <class A, Reading kReading>
struct AverageKernel : BoxKernel<typename A::T> {
  using P = typename A::P;
  using V = typename A::V;
  static constexpr int kRegisters = RegistersFor<P>(80);
  static constexpr int kPacks = A::N == 1 ? 4 : sizeof(typename A::T) == 2 ? 1 : 2;
  BinLanes<A::N, kPacks> lanes;
  typename A::Out* output;

  TF_ROIOPS_DEVICE void operator()(int64_t number) const {
    const auto share = lanes.Take(number);
    const Bin bin = this->BinAt(number);
    const Box<P> box = this->boxes[bin.box];
    // One running sum in float32 would drift by a percent over a million pixels.
    V sums[kPacks] = {}, parts[kPacks] = {};
    bool defined = !box.bad();
    if (box.good()) {
      const auto* features = this->FeaturesOf(box);
      const Plane plane = this->PlaneOf(box, bin, share.first);
      const int step = share.step * this->channel_stride;
      unsigned pixels = 0;
      defined = this->template ForEachPixel<kReading>(
          box, bin, share.class_index, [&](int y, int x, P weight) {
            const auto* pixel = features + plane.At(y, x);
            TF_ROIOPS_UNROLLED
            for (int pack = 0; pack < kPacks; ++pack) {
              if (pack < share.count) parts[pack].Add(weight, pixel + pack * step);
            }
            if (++pixels % 1024) return;
            TF_ROIOPS_UNROLLED
            for (int pack = 0; pack < kPacks; ++pack) {
              sums[pack].Add(1, parts[pack]);
              parts[pack] = {};
            }
          });
    }
    auto* out = output + number * this->problem.channels + share.first;
    TF_ROIOPS_UNROLLED
    for (int pack = 0; pack < kPacks; ++pack) {
      sums[pack].Add(1, defined ? parts[pack] : V::All(NAN));
      if (pack < share.count) sums[pack].Store(out + pack * share.step);
    }
  }
};

}  // namespace

void Average(const BoxCall& given, void* output) {
  const BoxCall call = WithBestLayout(given);
  const BoxProblem& problem = call.problem;
  WithMapAccess(problem.map_dtype, call.adjacent_channels(), call.address_bits, [&](auto access) {
    using A = decltype(access);
    WithReading(problem, [&](auto reading) {
      using Kernel = AverageKernel<A, decltype(reading)::value>;
      const decltype(Kernel::lanes) lanes(problem);
      Launch(call.device, lanes.threads(problem),
             Kernel{BoxKernel<typename A::T>(call), lanes, static_cast<typename A::Out*>(output)});
    });
  });
}

}  // namespace tf_roiops::boxes::cuda
