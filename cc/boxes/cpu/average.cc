// The passes of the box ops that average. Each turns a bin's samples into taps, which are pixels
// with weights, and leaves the channels to the loops of simd/average.h.
//
// Take roi_align of the box (1.5, 1.5, 5.5, 5.5) into 2 x 2 bins, with sampling_ratio 2 and 64
// channels. As it is aligned, it starts at pixel position 1 on each axis.
//
// Forward, a task owns boxes that lie near each other (reader.h). For each box:
//
// 1. BinAxis puts the samples of each axis at 1.5 and 2.5 for bin 0, and at 3.5 and 4.5 for bin 1.
// 2. TapList merges the samples of a bin. Bin 0 gets pixels 1, 2 and 3 with the weights 0.25, 0.5
//    and 0.25, and bin 1 gets pixels 3, 4 and 5. So a bin reads 9 pixels where its samples have 16.
// 3. BinWalker hands `gather` one row of bins at a time. For the first row, `gather` blends rows 1
//    to 3 of the map, over columns 1 to 5, into one line. It then blends pixels 1 to 3 of that line
//    into bin (0, 0), and pixels 3 to 5 into bin (0, 1). If the columns lay far apart, it would
//    instead sum each bin's pixels directly.
//
// For the features' gradient, a task owns a tile of the map (tiles.h), say columns 0 to 2. It
// repeats steps 1 and 2 for each box that reaches the tile, and drops the taps outside it.
// `scatter` then adds each bin's gradient g to the pixels that are left: bin (0, 0) adds 0.5 * 0.5
// * g to pixel (2, 2).
//
// The other ops differ in steps 1 and 2. A rotated bin has one list of taps for both axes. A
// position-sensitive bin reads the channels of its own cell. A deformable bin is moved by its
// offset, so it shares no taps with its neighbours.
#include "cc/boxes/cpu/bin_walker.h"
#include "cc/boxes/cpu/passes.h"
#include "cc/boxes/cpu/reader.h"
#include "cc/boxes/cpu/tiles.h"

namespace tf_roiops::boxes::cpu {
namespace {

Source FromChannel(Source image, DType dtype, const Layout& layout, int channel) {
  // An empty map has no memory to point into, and no taps.
  if (image.data == image.end) return image;
  return {Advance(image.data, dtype, channel * layout.channel_stride), image.end};
}

}  // namespace

template <class P>
void BoxAverage<P>::Forward(const BoxCall<P>& call, BoxOutput<P>& output) {
  const BoxProblem& problem = call.problem;
  const AverageKernels<P>& kernels = call.kernels.average;
  PerWorker<BinWalker<P>> walkers(call.pool);
  ReadBoxes(call, true, [&](int box, Span rows, Source image, const Layout& layout, int worker) {
    output.Write(box, rows, worker, [&](Span some, auto bin) {
      const auto out = [&](const BinPlace& place) {
        return Advance(bin(place.i, place.j), problem.dtype, place.channels.begin);
      };
      const auto gather = [&](const BinRow<P>& row, const BinPlace& place) {
        const Source map = FromChannel(image, problem.map_dtype, layout, place.channels.begin);
        const int channels = place.channels.size();
        if (row.slice_length && call.crops_thin_image() && row.row_count <= kLongBin) {
          kernels.gather_thin(row, walkers[worker].thin_columns, map, channels, out(place));
        } else if (layout.channel_stride == 1 || channels == 1 || image.data == image.end) {
          kernels.gather(row, map, channels, out(place), problem.channels, output.streams());
        } else {
          kernels.gather_strided(row, map, layout.channel_stride, channels, out(place),
                                 problem.channels);
        }
      };
      walkers[worker].Walk(call, box, some, layout, true, gather, [&](const BinPlace& place) {
        FillWithNan(out(place), problem.dtype, place.channels.size());
      });
    });
  });
}

template <class P>
void BoxAverage<P>::FeatureGradient(const BoxCall<P>& call, const void* grad,
                                    const std::vector<Tensor>& gradients) {
  const BoxProblem& problem = call.problem;
  PerWorker<BinWalker<P>> walkers(call.pool);
  SumIntoTiles<P>(
      call, gradients, [&](int box, const Layout& layout, Span slab, P* sums, int worker) {
        const auto scatter = [&](const BinRow<P>& row, const BinPlace& place) {
          const Span channels = place.channels.Within(slab);
          if (channels.empty()) return;
          const int64_t start = problem.BinStart(box, place.i, place.j) + channels.begin;
          const AverageKernels<P>& kernels = call.kernels.average;
          (row.slice_length ? kernels.scatter_thin : kernels.scatter)(
              row, call.GradientsFrom(grad, start), channels.size(),
              sums + (channels.begin - slab.begin));
        };
        walkers[worker].Walk(call, box, {0, problem.bins[kY]}, layout, false, scatter,
                             [](const BinPlace&) {});
      });
}

// A task owns whole boxes, and with them their offsets. To differentiate a bin by its x offset, the
// weights of its column taps are replaced by their slopes. The bin is then summed as usual, and
// dotted with its gradient. Likewise for y and the row taps.
template <class P>
void BoxAverage<P>::OffsetGradient(const BoxCall<P>& call, const void* grad,
                                   const Tensor& gradient) {
  const BoxProblem& problem = call.problem;
  FillWithZeros(gradient.data, gradient.bytes(), call.pool);
  if (!problem.ImageStart(0, problem.images)) return;
  PerWorker<BinWalker<P>> walkers(call.pool);
  ReadBoxes(call, false, [&](int box, Span rows, Source image, const Layout& layout, int worker) {
    const BinAxis<P> y(problem, call.boxes[box], kY), x(problem, call.boxes[box], kX);
    BinWalker<P>::ForEachOffset(problem, box, rows, [&](const BinPlace& place, int64_t at) {
      P offset[2];
      P* sums = gradient.as<P>() + at;
      if (!ReadOffset(problem, at, offset)) {
        sums[0] = sums[1] = NAN;
        return;
      }
      const auto slope = [&](int axis) {
        return call.kernels.average.dot(
            walkers[worker].Cross(problem, y, x, place, offset, layout, axis),
            FromChannel(image, problem.map_dtype, layout, place.channels.begin),
            layout.channel_stride, place.channels.size(),
            call.InOutput(grad, problem.BinStart(box, place.i, place.j) + place.channels.begin));
      };
      sums[0] += x.offset_gain() * slope(kX);
      sums[1] += y.offset_gain() * slope(kY);
    });
  });
}

template struct BoxAverage<float>;
template struct BoxAverage<double>;

}  // namespace tf_roiops::boxes::cpu
