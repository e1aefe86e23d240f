// Resizes on a GPU. A thread owns a pack of channels of one pixel of the result, and gathers its
// taps, so the gradient needs no atomics and is always deterministic. Weights are worked out again
// by every thread, which costs less than the memory traffic of a table would.
//
// Where the axes' windows together hold few taps, one launch resizes all axes. Otherwise each axis
// gets a launch of its own, with sums in scratch memory between them.
#include <algorithm>

#include "cc/cuda/pack.h"
#include "cc/cuda/run.h"
#include "cc/resizing/core/problem.h"

namespace tf_roiops::resizing::cuda {
namespace {

using namespace tf_roiops::cuda;

// Up to so many taps for each element of the larger tensor, one launch moves less memory than
// several.
constexpr double kMostTapsAtOnce = 6;
// A thread keeps the weights of so many columns in registers.
constexpr int kColumns = 4;

// One axis of a launch.
template <class P>
struct AxisWeights {
  AxisRule<P> rule;
  int from_size, to_size;
  // With antialias, 1 over the total weight of each of the rule's outputs.
  P* scales;
  // In a gradient, the rule's outputs whose windows hold each of its inputs.
  Span* readers;

  // The taps of one pixel of the result.
  struct Taps {
    int pixel;
    Window<P> window;
  };

  TF_ROIOPS_DEVICE Taps Of(int pixel) const {
    if (readers) return {pixel, {readers[pixel], 0}};
    return {pixel, rule.WindowOf(pixel)};
  }
  TF_ROIOPS_DEVICE P Weight(const Taps& taps, int source) const {
    const int output = readers ? source : taps.pixel;
    const P weight =
        readers ? rule.Weight(rule.WindowOf(output), taps.pixel) : rule.Weight(taps.window, source);
    return scales ? weight * scales[output] : weight;
  }
};

template <class P>
struct Axes {
  AxisWeights<P> of[kAxes];
};

// A thread fills one entry of each of an axis' two tables.
template <class P>
struct FillTables {
  static constexpr int kRegisters = RegistersFor<P>(64);
  Axes<P> axes;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int pixel = thread / kAxes;
    const AxisWeights<P>& axis = axes.of[thread % kAxes];
    const AxisRule<P>& rule = axis.rule;
    if (axis.scales && pixel < rule.outputs)
      axis.scales[pixel] = 1 / rule.Total(rule.WindowOf(pixel));
    if (!axis.readers || pixel >= rule.inputs) return;
    const Span all{0, rule.outputs};
    axis.readers[pixel] = {
        FirstWhere(all, [&](int output) { return rule.WindowOf(output).pixels.end > pixel; }),
        FirstWhere(all, [&](int output) { return rule.WindowOf(output).pixels.begin > pixel; })};
  }
};

template <class From, class To, int N>
struct ResizeKernel {
  using P = PrecisionOf<To>;
  static constexpr int kRegisters = RegistersFor<P>(N > 4 ? 96 : 80);
  Axes<P> axes;
  int channels;
  const From* from;
  To* to;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const AxisWeights<P>&deep = axes.of[kDepth], &high = axes.of[kHeight], &wide = axes.of[kWidth];
    int64_t image = thread;
    const int channel = TakeDigit(image, channels / N) * N;
    const auto xs = wide.Of(TakeDigit(image, wide.to_size));
    const auto ys = high.Of(TakeDigit(image, high.to_size));
    const auto zs = deep.Of(TakeDigit(image, deep.to_size));
    const bool any =
        !(xs.window.pixels.empty() || ys.window.pixels.empty() || zs.window.pixels.empty());
    // -0 is the one number that changes nothing when it is added.
    auto sum = Values<P, N>::All(any ? P(-0.) : P(0));
    for (int x = xs.window.pixels.begin; x < xs.window.pixels.end; x += kColumns) {
      P columns[kColumns];
      TF_ROIOPS_UNROLLED
      for (int i = 0; i < kColumns; ++i)
        columns[i] = x + i < xs.window.pixels.end ? wide.Weight(xs, x + i) : 0;
      TF_ROIOPS_NOT_UNROLLED
      for (int z = zs.window.pixels.begin; z < zs.window.pixels.end; ++z) {
        const P slice_weight = deep.Weight(zs, z);
        TF_ROIOPS_NOT_UNROLLED
        for (int y = ys.window.pixels.begin; y < ys.window.pixels.end; ++y) {
          const P row_weight = slice_weight * high.Weight(ys, y);
          const int64_t row = (image * deep.from_size + z) * high.from_size + y;
          const From* pixel = from + (row * wide.from_size + x) * channels + channel;
          TF_ROIOPS_UNROLLED
          for (int i = 0; i < kColumns; ++i) {
            // As on the CPU, a pixel that has no weight is not read.
            const P weight = row_weight * columns[i];
            if (weight != 0) sum.Add(weight, pixel + int64_t{i} * channels);
          }
        }
      }
    }
    sum.Store(to + thread * N);
  }
};

template <class T>
class Resizer {
  using P = PrecisionOf<T>;
  using Out = OutputOf<T>;

 public:
  Resizer(const Problem<P>& problem, const Device& device, uintptr_t address_bits)
      : problem_(problem), device_(device), address_bits_(address_bits) {}

  void Run() {
    if (!problem_.from.bytes()) {
      return Launch(device_, problem_.to.shape.elements(),
                    Zero<Out>{problem_.to.template as<Out>()});
    }
    MakeTables();
    const T* from = problem_.from.template as<const T>();
    Out* to = problem_.to.template as<Out>();
    std::vector<int> changed;
    double taps = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      sizes_[axis] = problem_.from_size[axis];
      if (problem_.Changes(axis)) changed.push_back(axis);
      taps *= TapsForEachPixel(problem_.rules[axis]);
    }
    if (changed.size() < 2 || (taps <= kMostTapsAtOnce && !HasLongSums())) {
      Step(changed, from, to);
      return;
    }
    // The axis that shrinks most goes first, which leaves the least for the others.
    std::stable_sort(changed.begin(), changed.end(),
                     [&](int a, int b) { return Growth(a) < Growth(b); });
    P* sums = Step<T, P>({changed.front()}, from);
    if (changed.size() == kAxes) sums = Step<P, P>({changed[1]}, sums);
    Step<P, Out>({changed.back()}, sums, to);
  }

 private:
  double Growth(int axis) const {
    return double(problem_.to_size[axis]) / problem_.from_size[axis];
  }

  // For each pixel of the axis' longer side.
  static double TapsForEachPixel(const AxisRule<P>& rule) {
    const double window = rule.mode < Mode::kArea    ? 1
                          : rule.mode == Mode::kArea ? rule.step + 1
                                                     : 2 * rule.Reach();
    return window * rule.outputs / Max(rule.inputs, rule.outputs);
  }

  // Whether one launch would leave the work to few threads, as pooling to one pixel does.
  bool HasLongSums() const { return Growth(kDepth) * Growth(kHeight) * Growth(kWidth) < 1. / 64; }

  void MakeTables() {
    int entries = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      const AxisRule<P>& rule = problem_.rules[axis];
      AxisWeights<P>& weights = axes_.of[axis];
      weights = {rule, problem_.from_size[axis], problem_.to_size[axis], nullptr, nullptr};
      if (problem_.Changes(axis)) {
        if (rule.antialias) weights.scales = device_.Scratch<P>(rule.outputs);
        if (problem_.backward) weights.readers = device_.Scratch<Span>(rule.inputs);
      }
      if (weights.scales) entries = Max(entries, rule.outputs);
      if (weights.readers) entries = Max(entries, rule.inputs);
    }
    Launch(device_, int64_t{kAxes} * entries, FillTables<P>{axes_});
  }

  // Resizes some axes, into `to` or else into scratch memory.
  template <class From, class To>
  To* Step(const std::vector<int>& changing, const From* from, To* to = nullptr) {
    Axes<P> axes;
    int64_t elements = problem_.images * problem_.channels;
    for (int axis = 0; axis < kAxes; ++axis) {
      const int size = sizes_[axis];
      axes.of[axis] =
          std::count(changing.begin(), changing.end(), axis)
              ? axes_.of[axis]
              : AxisWeights<P>{AxisRule<P>::Unchanged(size), size, size, nullptr, nullptr};
      elements *= sizes_[axis] = axes.of[axis].to_size;
    }
    if (!to) to = device_.Scratch<To>(elements);
    WithWidth<T>(problem_.channels, address_bits_, [&](auto access) {
      constexpr int N = decltype(access)::N;
      Launch(device_, elements / N, ResizeKernel<From, To, N>{axes, problem_.channels, from, to});
    });
    return to;
  }

  const Problem<P>& problem_;
  const Device& device_;
  const uintptr_t address_bits_;
  Axes<P> axes_;
  // Those of the latest step's result.
  int sizes_[kAxes];
};

void RunPass(const Op& op, const Operands& inputs, const Operands& results, const Device& device) {
  if (!results.tensors.front().bytes()) return;
  const auto run = [&](auto element) {
    using T = decltype(element);
    const Problem<PrecisionOf<T>> problem(op, inputs, results);
    Resizer<T>(problem, device, AddressBits(op, inputs, results)).Run();
  };
  inputs.dtype() == DType::kUInt8 ? run(uint8_t{}) : WithElement(inputs.dtype(), run);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() { Families::Add(kFamily, RunPass); }

}  // namespace
}  // namespace tf_roiops::resizing::cuda
