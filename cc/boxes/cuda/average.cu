// The forward pass of the box ops that average, and the gradient of their offsets.
#include "cc/boxes/core/rotated_bins.h"
#include "cc/boxes/cuda/thread.h"

namespace tf_roiops::boxes::cuda {
namespace {

// Calls visit(y, x) with the Lerps of each sample of an upright bin that is on the map.
template <class P, class Visit>
TF_ROIOPS_DEVICE void ForEachSample(const Comb<P>& rows, int height, const Comb<P>& columns,
                                    int width, Visit visit) {
  for (int p = rows.inside.begin; p < rows.inside.end; ++p) {
    const Lerp<P> y = LerpClamped(rows.Position(p), height);
    for (int q = columns.inside.begin; q < columns.inside.end; ++q) {
      visit(y, LerpClamped(columns.Position(q), width));
    }
  }
}

// A thread owns one pack of one bin.
template <class A, bool kRotated>
struct AverageKernel : BoxKernel<A> {
  using P = typename A::P;
  using V = typename A::V;
  typename A::T* output;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t number = thread;
    const int channel = TakeDigit(number, this->problem.channels / A::N) * A::N;
    Pool(this->BinAt(number), channel).Store(output + thread * A::N);
  }

  TF_ROIOPS_DEVICE V Pool(typename BoxKernel<A>::Bin bin, int channel) const {
    const BoxProblem& call = this->problem;
    const Box<P> box = this->boxes[bin.box];
    if (!box.good()) return V::All(box.bad() ? NAN : 0);
    const auto plane = this->PlaneOf(box, bin, channel);
    // One running sum in float32 would drift by a percent over a million samples.
    V sum{}, part{};
    unsigned samples = 0;
    P weight = 0;
    const auto add = [&](const Lerp<P>& y, const Lerp<P>& x) {
      plane.AddTo(part, y, y.weight, x, x.weight, weight);
      if (++samples % 256) return;
      sum.Add(1, part);
      part = {};
    };
    if constexpr (kRotated) {
      const RotatedBins<P> bins(call, box);
      const Comb<P> rows = bins.Bin(kY, bin.i), columns = bins.Bin(kX, bin.j);
      weight = rows.weight * columns.weight;
      bins.ForEachSample(rows, columns, {0, call.maps[0].size[kY]}, {0, call.maps[0].size[kX]},
                         add);
    } else {
      P offset[2];
      const int class_index = call.classes > 1 ? channel / call.class_channels() : 0;
      if (!this->ReadOffset(bin, class_index, offset)) return V::All(NAN);
      const BinAxis<P> y(call, box, kY), x(call, box, kX);
      const Comb<P> rows = y.Bin(bin.i, offset[1]), columns = x.Bin(bin.j, offset[0]);
      weight = rows.weight * columns.weight;
      ForEachSample(rows, y.size(), columns, x.size(), add);
    }
    sum.Add(1, part);
    return sum;
  }
};

// A thread owns one of `lanes` partial sums of one offset, over every `lanes`-th pack.
template <class A>
struct OffsetPartialsKernel : BoxKernel<A> {
  using P = typename A::P;
  using V = typename A::V;
  int lanes;
  P* partials;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const BoxProblem& call = this->problem;
    int64_t number = thread;
    const int lane = TakeDigit(number, lanes), class_index = TakeDigit(number, call.classes);
    const Span columns = BinsOfPart(kX, TakeDigit(number, call.parts[kX]));
    const Span rows = BinsOfPart(kY, TakeDigit(number, call.parts[kY]));
    const Box<P> box = this->boxes[number];
    P sums[2] = {box.bad() ? P(NAN) : 0, box.bad() ? P(NAN) : 0};
    for (int i = rows.begin; box.good() && call.ImageStart(0, 1) && i < rows.end; ++i) {
      for (int j = columns.begin; j < columns.end; ++j) {
        AddBin(box, {static_cast<int>(number), i, j}, class_index, lane, sums);
      }
    }
    partials[2 * thread] = sums[0];
    partials[2 * thread + 1] = sums[1];
  }

  TF_ROIOPS_DEVICE Span BinsOfPart(int axis, int part) const {
    return BinsInCells({part, part + 1}, this->problem.parts[axis], this->problem.bins[axis]);
  }

  TF_ROIOPS_DEVICE void AddBin(const Box<P>& box, typename BoxKernel<A>::Bin bin, int class_index,
                               int lane, P* sums) const {
    const BoxProblem& call = this->problem;
    P offset[2];
    if (!this->ReadOffset(bin, class_index, offset)) {
      sums[0] = sums[1] = NAN;
      return;
    }
    const BinAxis<P> along_y(call, box, kY), along_x(call, box, kX);
    const Comb<P> rows = along_y.Bin(bin.i, offset[1]), columns = along_x.Bin(bin.j, offset[0]);
    const P weight = rows.weight * columns.weight;
    const int width = call.class_channels();
    for (int c = lane * A::N; c < width; c += lanes * A::N) {
      const int channel = class_index * width + c;
      const auto plane = this->PlaneOf(box, bin, channel);
      V by_x{}, by_y{};
      ForEachSample(rows, along_y.size(), columns, along_x.size(),
                    [&](const Lerp<P>& y, const Lerp<P>& x) {
                      plane.AddTo(by_x, y, y.weight, x, x.slope, weight);
                      plane.AddTo(by_y, y, y.slope, x, x.weight, weight);
                    });
      const V upstream = V::Load(this->grad + call.BinStart(bin.box, bin.i, bin.j) + channel);
      sums[0] += along_x.offset_gain() * by_x.Dot(upstream, 0);
      sums[1] += along_y.offset_gain() * by_y.Dot(upstream, 0);
    }
  }
};

template <class P>
struct AddPartialsKernel {
  const P* partials;
  int lanes;
  P* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    P sum = 0;
    for (int lane = 0; lane < lanes; ++lane)
      sum += partials[(thread / 2 * lanes + lane) * 2 + thread % 2];
    gradient[thread] = sum;
  }
};

}  // namespace

void Average(const BoxCall& call, void* output) {
  const BoxProblem& problem = call.problem;
  WithAccess(problem.dtype, call.adjacent_channels(), call.address_bits, [&](auto access) {
    using A = decltype(access);
    const int64_t threads = problem.BinStart(problem.padded_count, 0, 0) / A::N;
    auto* out = static_cast<typename A::T*>(output);
    if (problem.kind == BoxKind::kRoiAlignRotated) {
      Launch(call.device, threads, AverageKernel<A, true>{BoxKernel<A>(call), out});
    } else {
      Launch(call.device, threads, AverageKernel<A, false>{BoxKernel<A>(call), out});
    }
  });
}

void OffsetGradient(const BoxCall& call, void* gradient) {
  const BoxProblem& problem = call.problem;
  WithAccess(problem.dtype, call.adjacent_channels(), call.address_bits, [&](auto access) {
    using A = decltype(access);
    using P = typename A::P;
    // Few enough that the partial sums stay far smaller than the output.
    const int lanes = Clamp(problem.class_channels() / (A::N > 1 ? 16 : 4), 1, 16);
    const int64_t count = problem.padded_count * problem.offsets_per_box();
    P* partials = call.device.Scratch<P>(count * lanes);
    Launch(call.device, count / 2 * lanes,
           OffsetPartialsKernel<A>{BoxKernel<A>(call), lanes, partials});
    Launch(call.device, count, AddPartialsKernel<P>{partials, lanes, static_cast<P*>(gradient)});
  });
}

}  // namespace tf_roiops::boxes::cuda
