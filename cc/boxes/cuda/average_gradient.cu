// The features' gradient for the box ops that average.
#include "cc/boxes/cuda/index.h"
#include "cc/boxes/cuda/thread.h"

namespace tf_roiops::boxes::cuda {
namespace {

// What a bin's samples along one axis give a pixel.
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
struct AverageGradientKernel : BoxKernel<A> {
  using P = typename A::P;
  using V = typename A::V;
  using Pixel = typename BoxKernel<A>::Pixel;
  static constexpr int kPacks = A::N > 1 ? 32 / A::N : 8;

  BoxIndex index;
  int level, lanes;
  typename A::T* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const BoxProblem& call = this->problem;
    int64_t number = thread;
    const int cell = TakeDigit(number, call.cell_count());
    const int lane = TakeDigit(number, lanes), class_index = TakeDigit(number, call.classes);
    const Pixel pixel = this->PixelAt(number, level);
    const int first = class_index * call.class_channels() + lane * A::N;
    const int last = (class_index + 1) * call.class_channels(), step = lanes * A::N;

    V sums[kPacks] = {};
    index.ForEachBox(pixel.image, pixel.y, pixel.x, [&](int box, const Whereabouts& where) {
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
      sums[pack].Store(gradient + number * call.map_channels() + channel * call.cell_count() +
                       cell);
    }
  }

  template <class Add>
  TF_ROIOPS_DEVICE void WeighUpright(int box, const Whereabouts& where, Pixel pixel, int cell,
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
      P above = call.offsets ? 1 : CombWeightOn(y.Bin(i), y.size(), pixel.y);
      if (above == 0) continue;
      for (int j = columns.begin; j < columns.end; ++j) {
        P offset[2];
        if (!this->ReadOffset({box, i, j}, class_index, offset)) continue;
        if (call.offsets) above = CombWeightOn(y.Bin(i, offset[1]), y.size(), pixel.y);
        if (above != 0) add(i, j, above * CombWeightOn(x.Bin(j, offset[0]), x.size(), pixel.x));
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
void LaunchLevel(const BoxCall& call, int level, void* gradient) {
  using Kernel = AverageGradientKernel<A, kRotated>;
  const BoxProblem& problem = call.problem;
  const int lanes = CeilDiv(problem.class_channels(), Kernel::kPacks * A::N);
  const int64_t threads =
      problem.ImageStart(level, problem.images) / problem.class_channels() * lanes;
  Launch(call.device, threads,
         Kernel{BoxKernel<A>(call), IndexBoxes(call, level), level, lanes,
                static_cast<typename A::T*>(gradient)});
}

}  // namespace

void AverageGradient(const BoxCall& call, const std::vector<Tensor>& gradients) {
  const bool rotated = call.problem.kind == BoxKind::kRoiAlignRotated;
  WithAccess(call.problem.dtype, call.adjacent_channels(), call.address_bits, [&](auto access) {
    using A = decltype(access);
    for (int level = 0; level < call.problem.levels; ++level) {
      if (!gradients[level].bytes()) continue;
      (rotated ? LaunchLevel<A, true> : LaunchLevel<A, false>)(call, level, gradients[level].data);
    }
  });
}

}  // namespace tf_roiops::boxes::cuda
