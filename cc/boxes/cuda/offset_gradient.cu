// The gradient of deformable pooling's offsets.
#include "cc/boxes/cuda/repack.h"
#include "cc/boxes/cuda/thread.h"
#include "cc/cuda/warp_sum.h"

namespace tf_roiops::boxes::cuda {
namespace {

// A group of lanes owns the (x, y) slopes of one bin and class, and each lane every `lanes`-th pack
// of its channels.
template <class A>
struct BinSlopesKernel : BoxKernel<typename A::T> {
  using P = typename A::P;
  using V = typename A::V;
  using Slopes = Values<P, 2>;
  static constexpr int kRegisters = RegistersFor<P>(80);
  int lanes;
  P* slopes;

  TF_ROIOPS_DEVICE void operator()(int64_t group, int lane, LaneSum<Slopes> sum) const {
    int64_t number = group;
    const int class_index = TakeDigit(number, this->problem.classes);
    sum(Partial(this->BinAt(number), class_index, lane), [&](const Slopes& totals) {
      slopes[2 * group] = totals.lane[0];
      slopes[2 * group + 1] = totals.lane[1];
    });
  }

  TF_ROIOPS_DEVICE Slopes Partial(Bin bin, int class_index, int lane) const {
    const BoxProblem& call = this->problem;
    const Box<P> box = this->boxes[bin.box];
    if (!box.good() || !call.ImageStart(0, 1)) return Slopes::All(box.bad() ? NAN : 0);
    Comb<P> rows = this->CombOf(bin.box, kY, bin.i), columns = this->CombOf(bin.box, kX, bin.j);
    if (!this->Move(box, bin, class_index, rows, columns)) return Slopes::All(NAN);
    const int width = call.class_channels(), first = class_index * width;
    const Plane plane = this->PlaneOf(box, bin, first);
    const auto* upstream = this->grad + call.BinStart(bin.box, bin.i, bin.j) + first;
    P by_x = 0, by_y = 0;
    ForEachTap<true>(rows, call.maps[0].size[kY], [&](Tap<P> y) {
      ForEachTap<true>(columns, call.maps[0].size[kX], [&](Tap<P> x) {
        const P along_x = y.weight * x.slope, along_y = y.slope * x.weight;
        if (along_x == 0 && along_y == 0) return;
        const auto* pixel = this->FeaturesOf(box) + plane.At(y.pixel, x.pixel);
        P dot = 0;
        TF_ROIOPS_NOT_UNROLLED
        for (int c = lane * A::N; c < width; c += lanes * A::N) {
          dot = V::Load(upstream + c).Dot(V::Load(pixel + c * this->channel_stride), dot);
        }
        // Skipping keeps an infinite neighbour of no weight from making a NaN.
        if (along_x != 0) by_x = std::fma(along_x, dot, by_x);
        if (along_y != 0) by_y = std::fma(along_y, dot, by_y);
      });
    });
    return {{BinAxis<P>(call, box, kX).offset_gain() * by_x,
             BinAxis<P>(call, box, kY).offset_gain() * by_y}};
  }
};

// A thread owns one element of the gradient, and adds up the bins of its part.
template <class T>
struct AddBinsKernel : BoxKernel<T> {
  using P = PrecisionOf<T>;
  const P* slopes;
  P* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const BoxProblem& call = this->problem;
    int64_t box = thread;
    const int axis = TakeDigit(box, 2), class_index = TakeDigit(box, call.classes);
    const Span columns = BinsOfPart(kX, TakeDigit(box, call.parts[kX]));
    const Span rows = BinsOfPart(kY, TakeDigit(box, call.parts[kY]));
    P sum = this->boxes[box].bad() ? NAN : 0;
    for (int i = rows.begin; i < rows.end; ++i) {
      for (int j = columns.begin; j < columns.end; ++j) {
        const int64_t bin = box * call.bin_count() + i * call.bins[kX] + j;
        sum += slopes[(bin * call.classes + class_index) * 2 + axis];
      }
    }
    gradient[thread] = sum;
  }

  TF_ROIOPS_DEVICE Span BinsOfPart(int axis, int part) const {
    return BinsInCells({part, part + 1}, this->problem.parts[axis], this->problem.bins[axis]);
  }
};

}  // namespace

void OffsetGradient(const BoxCall& given, void* gradient) {
  const BoxCall call = WithBestLayout(given);
  const BoxProblem& problem = call.problem;
  const bool part_per_bin =
      problem.parts[kY] == problem.bins[kY] && problem.parts[kX] == problem.bins[kX];
  WithAccess(problem.dtype, call.adjacent_channels(), call.address_bits, [&](auto access) {
    using A = decltype(access);
    using P = typename A::P;
    const BoxKernel<typename A::T> base(call);
    const int64_t groups = int64_t{problem.padded_count} * problem.bin_count() * problem.classes;
    P* slopes = part_per_bin ? static_cast<P*>(gradient) : call.device.Scratch<P>(2 * groups);
    // Each lane works out the bin's taps, so it should have a few packs to use them on.
    const int packs = problem.class_channels() / A::N,
              lanes = LanesFor(Max(Min(packs, 8), packs / 4));
    LaunchInLanes<Values<P, 2>>(call.device, groups, lanes,
                                BinSlopesKernel<A>{base, lanes, slopes});
    if (part_per_bin) return;
    Launch(call.device, problem.padded_count * problem.offsets_per_box(),
           AddBinsKernel<typename A::T>{base, slopes, static_cast<P*>(gradient)});
  });
}

}  // namespace tf_roiops::boxes::cuda
