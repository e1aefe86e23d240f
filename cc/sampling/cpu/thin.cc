// The passes of the thin path. thin.h walks through them, and simd/windows.h has their loops.
#include "cc/sampling/cpu/thin.h"

#include "cc/cpu/simd/convert.h"
#include "cc/sampling/core/frame.h"
#include "cc/sampling/cpu/map_gradient.h"
#include "cc/sampling/cpu/simd/windows.h"

namespace tf_roiops::sampling::cpu {
namespace {

// Which coordinate of a position moves along a row of the map.
int ColumnAxis(const Problem& problem) { return problem.kind == Kind::kFlow; }

int TapsOf(Rule rule) {
  return rule.reads_one_pixel() ? 1 : rule.interpolation == Interpolation::kCubic ? 4 : 2;
}

template <class P>
class ThinCall {
 public:
  ThinCall(const Problem& given, const ThreadPool& lent)
      : problem(given),
        pool(lent.For(double(given.images) * (given.queries * given.corners() * 4 + given.pixels) *
                      given.depth)),
        shape(ShapeOf(given)),
        kernels(ActiveMicrokernels<WindowKernels<P>>(given.map_dtype)),
        chunks(CeilDiv(given.queries, kWindowsInChunk)),
        memory_(pool) {}

  const Problem& problem;
  const ThreadPool pool;
  const WindowShape<P> shape;
  const WindowKernels<P> kernels;
  // The number of chunks in one image.
  const int64_t chunks;

  int64_t FirstSample(int64_t image, int64_t chunk) const {
    return image * problem.queries + chunk * kWindowsInChunk;
  }
  const void* Image(int64_t image) const {
    return Advance(problem.map, problem.map_dtype, image * problem.pixels * problem.depth);
  }

  // Locates a chunk's windows, in the worker's own memory. While it computes, it prefetches `grad`
  // and `result` (see WindowChunk). With `reads` it also prefetches the windows' pixels. With
  // `slopes` it also stores the weights' slopes.
  Windows<P>& Locate(int worker, int64_t image, int64_t chunk, ToPrefetch grad, ToPrefetch result,
                     bool reads, bool slopes) {
    const bool fresh = !memory_[worker].data();
    Windows<P>& windows = *memory_[worker].Reserve(1);
    if (fresh) windows = {};
    const int64_t query = chunk * kWindowsInChunk;
    const P* positions = static_cast<const P*>(problem.positions);
    windows.count = Min<int64_t>(kWindowsInChunk, problem.queries - query);
    kernels.locate(shape,
                   {positions + FirstSample(image, chunk) * problem.axes,
                    positions + FirstSample(problem.images, 0) * problem.axes, query,
                    reads ? Image(image) : nullptr, slopes, grad, result},
                   windows);
    return windows;
  }

  // Calls visit(image, chunk, worker) in parallel.
  template <class Visit>
  void ForEachChunk(Visit visit) const {
    pool.ParallelRuns(problem.images * chunks, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t image = begin / chunks, chunk = begin % chunks; begin < end; ++begin) {
        visit(image, chunk, worker);
        if (++chunk == chunks) chunk = 0, ++image;
      }
    });
  }

 private:
  static WindowShape<P> ShapeOf(const Problem& problem) {
    WindowShape<P> shape{};
    shape.rule = problem.rule;
    shape.axes = problem.axes;
    shape.depth = problem.depth;
    shape.element_bytes = SizeOf(problem.map_dtype);
    shape.taps = TapsOf(problem.rule);
    shape.rows = problem.corners() / shape.taps;
    shape.flow_width = problem.queries_per_row;
    const Frame<P> frame = FrameOf<P>(problem, 0);
    for (int i = 0; i < problem.axes; ++i) shape.frame[i] = frame.axis[i ^ ColumnAxis(problem)];
    // Only in a large image is it worth prefetching four rows ahead of the samples.
    shape.prefetch_ahead = problem.pixels > 1 << 16 ? 4 * shape.frame[1].stride : 0;
    for (int row = 0; row < shape.rows; ++row) {
      for (int axis = 1, rest = row; axis < problem.axes; ++axis, rest /= shape.taps) {
        const int last = static_cast<int>(shape.frame[axis].size) - 1;
        shape.row_offsets[row] += Min(rest % shape.taps, last) * shape.frame[axis].stride;
      }
    }
    return shape;
  }

  PerWorker<Scratch<Windows<P>>> memory_;
};

template <class P>
class ThinGradients {
 public:
  ThinGradients(const Problem& problem, const void* grad, P* position_grad, const ThreadPool& lent)
      : problem_(problem), call_(problem, lent), grad_(grad), position_grad_(position_grad) {}

  void WriteGradients(const Tensor& map_grad) {
    BandSizes sizes{problem_.images, problem_.pixels, padded_ * int64_t{sizeof(P)}, 0};
    // With one band for each image, every chunk is visited once, and that visit makes both
    // gradients.
    if (map_grad && BandPixels(sizes, call_.pool.threads()) == problem_.pixels) {
      return SumBands(map_grad, problem_.pixels,
                      [&](int worker, int64_t image, int64_t chunk, Span) {
                        return &PrepareChunk(worker, image, chunk, position_grad_);
                      });
    }
    if (!map_grad && !position_grad_) return;
    // Otherwise a first round over the chunks makes the positions' gradient and finds their
    // reaches, and a second round over the bands makes the map's gradient.
    std::vector<Span> reaches(map_grad ? problem_.images * call_.chunks : 0);
    call_.ForEachChunk([&](int64_t image, int64_t chunk, int worker) {
      const Windows<P>& windows = PrepareChunk(worker, image, chunk, position_grad_);
      if (map_grad)
        reaches[image * call_.chunks + chunk] = call_.kernels.reach(call_.shape, windows);
    });
    if (!map_grad) return;
    for (const Span reach : reaches) sizes.mean_reach += double(reach.size()) / reaches.size();
    SumBands(map_grad, BandPixels(sizes, call_.pool.threads()),
             [&](int worker, int64_t image, int64_t chunk, Span band) {
               const bool misses = reaches[image * call_.chunks + chunk].Within(band).empty();
               return misses ? nullptr : &PrepareChunk(worker, image, chunk, nullptr);
             });
  }

 private:
  // Locates a chunk and copies its part of the output's gradient into the windows. Also writes its
  // part of the positions' gradient, unless that is null.
  const Windows<P>& PrepareChunk(int worker, int64_t image, int64_t chunk, P* position_grad) {
    const bool differentiates = position_grad != nullptr;
    const int64_t first = call_.FirstSample(image, chunk),
                  all = call_.FirstSample(problem_.images, 0);
    const void* grad = Advance(grad_, problem_.dtype, first * problem_.depth);
    if (differentiates) position_grad += first * problem_.axes;
    Windows<P>& windows =
        call_.Locate(worker, image, chunk, {grad, problem_.depth * SizeOf(problem_.dtype)},
                     {position_grad, problem_.axes * int64_t{sizeof(P)}}, /*reads=*/differentiates,
                     /*slopes=*/differentiates);
    convert_.widen({grad, Advance(grad_, problem_.dtype, all * problem_.depth)}, windows.grads,
                   {1, windows.count * problem_.depth, 0, 0});
    if (differentiates)
      call_.kernels.differentiate(call_.shape, windows, call_.Image(image), position_grad);
    return windows;
  }

  // Writes the map's gradient in bands of `length` pixels. visit(worker, image, chunk, band) must
  // return the chunk's located windows, or null if they miss the band.
  template <class Visit>
  void SumBands(const Tensor& gradient, int length, Visit visit) {
    const int64_t bands = CeilDiv(problem_.pixels, length);
    PerWorker<Scratch<P>> scratch(call_.pool);
    call_.pool.ParallelRuns(problem_.images * bands, [&](int64_t task, int64_t end, int worker) {
      P* sums =
          scratch[worker].Reserve((length + 2 * kSparePixels) * padded_) + kSparePixels * padded_;
      for (; task < end; ++task) {
        const int64_t image = task / bands;
        const int begin = task % bands * length;
        const Span band{begin, begin + Min(length, problem_.pixels - begin)};
        std::memset(sums - kSparePixels * padded_, 0,
                    (band.size() + 2 * kSparePixels) * padded_ * sizeof(P));
        for (int64_t chunk = 0; chunk < call_.chunks; ++chunk) {
          if (const Windows<P>* windows = visit(worker, image, chunk, band)) {
            call_.kernels.scatter(call_.shape, *windows, band, sums);
          }
        }
        void* to = Advance(gradient.data, gradient.dtype,
                           (image * problem_.pixels + begin) * problem_.depth);
        if (padded_ == problem_.depth) {
          convert_.narrow(sums, to, {1, band.size() * padded_, 0, 0},
                          IsWorthStreaming(to, gradient.bytes(), 0));
        } else {
          taps_.unpad(sums, band.size(), problem_.depth, {to, problem_.depth, false});
        }
      }
    });
  }

  const Problem& problem_;
  ThinCall<P> call_;
  const void* grad_;
  P* position_grad_;
  const int64_t padded_ = PaddedSums(problem_.depth);
  const ConvertKernels<P> convert_ = ActiveMicrokernels<ConvertKernels<P>>(problem_.dtype);
  const TapKernels<P> taps_ = ActiveMicrokernels<TapKernels<P>>(problem_.dtype);
};

}  // namespace

bool IsThin(const Problem& problem) {
  return (problem.kind == Kind::kGrid || problem.kind == Kind::kFlow) && problem.depth <= 4 &&
         problem.pixels > 0 && problem.size[ColumnAxis(problem)] >= TapsOf(problem.rule);
}

template <class P>
void SampleThin(const Problem& problem, const Tensor& output, bool channels_first,
                const ThreadPool& pool) {
  ThinCall<P> call(problem, pool);
  const int64_t channel_stride = channels_first && problem.depth > 1 ? problem.queries : 0;
  call.ForEachChunk([&](int64_t image, int64_t chunk, int worker) {
    const int64_t start = call.FirstSample(image, 0) * problem.depth +
                          chunk * kWindowsInChunk * (channel_stride ? 1 : problem.depth);
    void* out = Advance(output.data, output.dtype, start);
    const ToPrefetch result{channel_stride ? nullptr : out, problem.depth * SizeOf(output.dtype)};
    const Windows<P>& windows =
        call.Locate(worker, image, chunk, {}, result, /*reads=*/true, /*slopes=*/false);
    call.kernels.blend(call.shape, windows, call.Image(image), out, channel_stride);
  });
}

template <class P>
void DifferentiateThin(const Problem& problem, const void* grad, const Tensor& map_grad,
                       P* position_grad, const ThreadPool& pool) {
  ThinGradients<P>(problem, grad, position_grad, pool).WriteGradients(map_grad);
}

template void SampleThin<float>(const Problem&, const Tensor&, bool, const ThreadPool&);
template void SampleThin<double>(const Problem&, const Tensor&, bool, const ThreadPool&);
template void DifferentiateThin(const Problem&, const void*, const Tensor&, float*,
                                const ThreadPool&);
template void DifferentiateThin(const Problem&, const void*, const Tensor&, double*,
                                const ThreadPool&);

}  // namespace tf_roiops::sampling::cpu
