// The features' gradient for the box ops that average, in one fixed order.
#include "cc/boxes/cuda/index.h"
#include "cc/boxes/cuda/thread.h"

namespace tf_roiops::boxes::cuda {
namespace {

// The total weight that a bin's samples along one axis give to a pixel.
template <class P>
TF_ROIOPS_DEVICE P CombWeightOn(const Comb<P>& comb, int size, int pixel) {
  const Span samples = comb.Near({pixel, pixel + 1});
  P weight = 0;
  for (int sample = samples.begin; sample < samples.end; ++sample) {
    weight += WeightOn(LerpClamped(comb.Position(sample), size), pixel);
  }
  return weight * comb.weight;
}

// A thread owns some packs of one pixel, cell and class, and adds up the bins that reach them in
// a fixed order. It has several packs because finding a weight costs more than using it.
template <class A, bool kRotated>
struct GatherKernel : BoxKernel<typename A::T> {
  using P = typename A::P;
  using V = typename A::V;
  static constexpr int kRegisters = RegistersFor<P>(128);
  static constexpr int kPacks = A::N > 1 ? 16 / A::N : 8;

  BoxIndex index;
  int lanes;
  // The coarsest comes first, as its pixels have the most boxes.
  struct {
    typename A::T* gradient;
    int64_t first_pixel;
  } levels[kMaxLevels];

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const BoxProblem& call = this->problem;
    int64_t number = thread;
    const int cell = TakeDigit(number, call.cell_count());
    const int lane = TakeDigit(number, lanes), class_index = TakeDigit(number, call.classes);
    int level = 0;
    while (number < levels[level].first_pixel) ++level;
    number -= levels[level].first_pixel;
    const Pixel pixel = Pixel::At(call, level, number);
    const int first = class_index * call.class_channels() + lane * A::N;
    const int last = (class_index + 1) * call.class_channels(), step = lanes * A::N;

    V sums[kPacks] = {};
    index.ForEachBox(pixel, [&](int box, const BoxReach& where) {
      const auto add = [&](int i, int j, P weight) {
        if (weight == 0) return;
        const auto* from = this->grad + call.BinStart(box, i, j);
        TF_ROIOPS_UNROLLED
        for (int pack = 0; pack < kPacks; ++pack) {
          if (first + pack * step < last) sums[pack].Add(weight, from + first + pack * step);
        }
      };
      if constexpr (kRotated) {
        WeighRotated(box, pixel, add);
      } else {
        WeighUpright(box, where, pixel, cell, class_index, add);
      }
    });
    TF_ROIOPS_UNROLLED
    for (int pack = 0; pack < kPacks; ++pack) {
      const int channel = first + pack * step;
      if (channel >= last) break;
      sums[pack].Store(levels[level].gradient + number * call.map_channels() +
                       channel * call.cell_count() + cell);
    }
  }

  template <class Add>
  TF_ROIOPS_DEVICE void WeighUpright(int box, const BoxReach& where, Pixel pixel, int cell,
                                     int class_index, Add add) const {
    const BoxProblem& call = this->problem;
    const BinAxis<P> y(call, this->boxes[box], kY), x(call, this->boxes[box], kX);
    const auto near = [&](const BinAxis<P>& along, int axis, int place, int own_cell) {
      return along.BinsNear({place - where.shift[axis], place + 1 + where.shift[axis]})
          .Within(call.BinsOf(axis, {own_cell, own_cell + 1}));
    };
    const Span rows = near(y, kY, pixel.y, cell / call.cells[kX]);
    const Span columns = near(x, kX, pixel.x, cell % call.cells[kX]);
    for (int i = rows.begin; i < rows.end; ++i) {
      P above = call.offsets ? 1 : CombWeightOn(this->CombOf(box, kY, i), y.size(), pixel.y);
      if (above == 0) continue;
      for (int j = columns.begin; j < columns.end; ++j) {
        Comb<P> across = this->CombOf(box, kX, j);
        if (call.offsets) {
          Comb<P> down = this->CombOf(box, kY, i);
          if (!this->Move(this->boxes[box], {box, i, j}, class_index, down, across)) continue;
          above = CombWeightOn(down, y.size(), pixel.y);
        }
        if (above != 0) add(i, j, above * CombWeightOn(across, x.size(), pixel.x));
      }
    }
  }

  template <class Add>
  TF_ROIOPS_DEVICE void WeighRotated(int box, Pixel pixel, Add add) const {
    const RotatedBins<P> bins(this->problem, this->boxes[box]);
    const Span ys{pixel.y, pixel.y + 1}, xs{pixel.x, pixel.x + 1};
    const Span rows = bins.BinsNear(kY, ys, xs), columns = bins.BinsNear(kX, ys, xs);
    for (int i = rows.begin; i < rows.end; ++i) {
      const Comb<P> down = bins.BinNear(kY, i, ys, xs);
      for (int j = columns.begin; j < columns.end; ++j) {
        const Comb<P> across = bins.BinNear(kX, j, ys, xs);
        P weight = 0;
        bins.ForEachSample(down, across, ys, xs, [&](const Lerp<P>& y, const Lerp<P>& x) {
          weight += WeightOn(y, pixel.y) * WeightOn(x, pixel.x);
        });
        add(i, j, weight * down.weight * across.weight);
      }
    }
  }
};

template <class A, bool kRotated>
void Gather(const BoxCall& call, const std::vector<Tensor>& gradients) {
  using T = typename A::T;
  using Kernel = GatherKernel<A, kRotated>;
  const BoxProblem& problem = call.problem;
  const int lanes = CeilDiv(problem.class_channels(), Kernel::kPacks * A::N);
  Kernel kernel{BoxKernel<T>(call), IndexBoxes(call), lanes, {}};
  int64_t pixels = 0;
  for (int level = problem.levels - 1; level >= 0; --level) {
    const int64_t count = gradients[level].shape.elements() / problem.map_channels();
    kernel.levels[level] = {gradients[level].as<T>(), pixels};
    pixels += count;
  }
  Launch(call.device, pixels * problem.classes * lanes * problem.cell_count(), kernel);
}

}  // namespace

void GatherAverage(const BoxCall& call, const std::vector<Tensor>& gradients) {
  if (!call.problem.channels) return;
  const bool rotated = call.problem.kind == BoxKind::kRoiAlignRotated;
  WithAccess(call.problem.dtype, call.adjacent_channels(), call.address_bits, [&](auto access) {
    using A = decltype(access);
    (rotated ? Gather<A, true> : Gather<A, false>)(call, gradients);
  });
}

}  // namespace tf_roiops::boxes::cuda
