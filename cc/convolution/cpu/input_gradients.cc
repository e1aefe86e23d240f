// The gradients of features, offsets and mask. All three start from the gradient of the columns.
// Locations are taken in chunks, small enough that a chunk's column gradients stay in cache.
//
// Take the example of forward.cc, with two threads. Each chunk goes through two rounds. In the
// first round (DifferentiateChunk), a task owns a tile of the chunk's locations:
//
// 1. For each tap it multiplies the output's gradient, 128 numbers for each location, by the tap's
//    transposed filters. That gives each sample its gradient g, of 64 channels. For deform_im2col,
//    g is simply copied from the output's gradient.
// 2. It dots g with the sample's four pixels. Say that gives 1, 3, 5 and 11 for the sample at (4.5,
//    6.25), and that the mask is 1. The gradient of its y offset is then 0.75 * (5 - 1) + 0.25 *
//    (11 - 3) = 5, and that of its x offset is 0.5 * (3 - 1) + 0.5 * (11 - 5) = 4. The mask's
//    gradient is the sum of the dots times their bilinear weights, which is 4.
//
// An offset can point anywhere, so tasks cannot share out the map by pixels. In the second round
// (ScatterChunk), a task owns a slab of channels instead: here 0 to 31, or 32 to 63.
//
// 3. It locates all samples of the chunk again, in order, and adds weight * g to the slab's own
//    sums. Our sample adds 0.375 * g to pixel (4, 6), 0.125 * g to pixel (4, 7), and so on.
// 4. After the image's last chunk, it rounds its sums into the gradient of the features.
//
// Each channel of a pixel gets its terms in the same order for any number of threads.
#include <algorithm>

#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::convolution::cpu {
namespace {

// Locations are scattered in runs of this many, one tap after another. The taps of so short a run
// find each other's pixels still in cache.
constexpr int kRunLocations = 48;

template <class P>
class InputGradients {
 public:
  InputGradients(const ConvCall<P>& call, const void* grad, const Operands& results)
      : call_(call),
        problem_(call.problem),
        grad_(grad),
        features_(!results[kFeatures] || !problem_.pixels() ? nullptr : results[kFeatures].data),
        offsets_(results[kOffsets].as<P>()),
        mask_(results[kMask].as<P>()),
        convolution_(problem_.kind == ConvKind::kConvolution),
        depthwise_(convolution_ && call.depthwise()),
        width_(Min<int>(call.kernels.matrix.panel_width,
                        RoundUp(problem_.group_inputs(), call.kernels.convert.lanes))),
        panels_(CeilDiv(problem_.group_inputs(), width_)),
        depth_(problem_.group_outputs() / call.packing),
        panel_size_(depth_ * width_),
        column_row_(PaddedRow(problem_.channels)),
        grad_row_(convolution_ && !depthwise_ ? PaddedRow(problem_.groups * depth_) : 0),
        tap_size_(depthwise_ ? column_row_ : problem_.groups * panels_ * panel_size_),
        slabs_(CutSlabs()),
        sums_(slabs_.size()),
        grad_tiles_(call.pool),
        tiles_(call) {}

  void Run() {
    const int64_t fitting = convolution_ ? kPackedFilterBytes / sizeof(P) / tap_size_ : kMaxCount;
    const std::vector<Span> passes = CutEvenly(problem_.taps(), Clamp<int64_t>(fitting, 1, 64));
    const int64_t location_bytes = LocationStride(passes[0]) * sizeof(P);
    const int64_t chunk = ChunkLocations(location_bytes);
    // Small images are taken several at a time, so that a chunk has enough locations for the
    // threads.
    const int64_t image_bytes = Max<int64_t>(problem_.pixels() * problem_.channels * sizeof(P), 1);
    const int64_t together = Max<int64_t>((2 << 20) / image_bytes, 1);

    for (int64_t image = 0; image < problem_.images; image += together) {
      images_ = {int(image), int(Min<int64_t>(image + together, problem_.images))};
      const int64_t begin = images_.begin * problem_.image_locations();
      const int64_t end = images_.end * problem_.image_locations();
      for (const Span taps : passes) {
        taps_ = taps;
        if (convolution_ && (image == 0 || passes.size() > 1)) PackFilters();
        for (int64_t first = begin; first < end; first += chunk) {
          const int count = Min(chunk, end - first);
          DifferentiateChunk(first, count);
          if (!features_) continue;
          ScatterChunk(first, count, first == begin && taps.begin == 0,
                       first + count == end && taps.end == problem_.taps());
        }
      }
    }
  }

 private:
  // `columns_` holds the chunk's column gradients, as [location][tap][channel]. For a depthwise
  // call it holds only the output's gradient, and the loops multiply that by each tap's filter.
  int64_t LocationStride(Span taps) const { return (depthwise_ ? 1 : taps.size()) * column_row_; }
  P* Columns(int64_t location, int tap) const {
    return columns_.data() + location * LocationStride(taps_) +
           (depthwise_ ? 0 : tap - taps_.begin) * column_row_;
  }
  const P* Filter(int tap) const { return filters_.data() + (tap - taps_.begin) * tap_size_; }
  TapRows<const P> RowsFrom(int64_t location) const {
    return {Columns(location, taps_.begin), depthwise_ ? 0 : column_row_, LocationStride(taps_)};
  }
  WidenedRows<P> DepthwiseFilters() const {
    return {depthwise_ ? filters_.data() : nullptr, tap_size_};
  }

  // About as many locations as the threads' caches hold. Where this depends on the threads it is a
  // whole number of runs, so the order of the sums does not.
  int64_t ChunkLocations(int64_t location_bytes) const {
    const int64_t most = Max<int64_t>(kChunkBytes / location_bytes, 1);
    if (most < kRunLocations) return most;
    const int64_t threads = call_.pool.threads();
    const int64_t runs = threads * CeilDiv(512 << 10, location_bytes * kRunLocations);
    return Min(runs, most / kRunLocations) * kRunLocations;
  }

  // Packs the transposed filters of `taps_`, as [tap][group][panel][output][input within the
  // panel].
  void PackFilters() {
    const int inputs = problem_.group_inputs(), outputs = problem_.group_outputs();
    const int64_t tap_length = int64_t{inputs} * problem_.out_channels;
    P* packed = filters_.Reserve(taps_.size() * tap_size_);
    if (depthwise_) {
      return call_.PackAlong(call_.Filters(taps_.begin * tap_length), packed,
                             {taps_.size(), tap_length, tap_length, tap_size_});
    }
    PrepareToWrite(packed, taps_.size() * tap_size_ * sizeof(P), call_.pool);
    const Transposer transpose = TransposerFor(PrecisionFor(problem_.dtype));
    const int64_t count = taps_.size() * problem_.groups * panels_;
    call_.pool.For(8.0 * count * panel_size_)
        .ParallelRuns(count, [&](int64_t begin, int64_t end, int) {
          std::vector<P> rows(panel_size_);
          for (int64_t panel = begin; panel < end; ++panel) {
            const int64_t input = panel % panels_ * width_,
                          group = panel / panels_ % problem_.groups;
            const int64_t tap = taps_.begin + panel / panels_ / problem_.groups;
            const int used = Min<int64_t>(width_, inputs - input);
            call_.PackAlong(
                call_.Filters(tap * tap_length + input * problem_.out_channels + group * outputs),
                rows.data(), {used, outputs, problem_.out_channels, depth_});
            std::fill(rows.begin() + used * depth_, rows.end(), P(0));
            transpose(
                {rows.data(), depth_, width_, int(depth_), packed + panel * panel_size_, width_});
          }
        });
  }

  void DifferentiateChunk(int64_t first_location, int count) {
    const int64_t location_stride = LocationStride(taps_);
    columns_.Reserve(count * location_stride);
    const int64_t row_bytes = Max<int64_t>(grad_row_ * sizeof(P), 1);
    const int locations = ConvCall<P>::LocationsPerTile(
        count, Min<int64_t>(96, kWorkerBytes / 8 / row_bytes), call_.pool.threads());
    const ThreadPool workers = call_.pool.Limited(kWorkerBytes / (locations * row_bytes));
    workers.ParallelFor(CeilDiv(count, locations), [&](int64_t task, int worker) {
      const int done = task * locations, size = Min(locations, count - done);
      const int64_t first = first_location + done;
      P* grad = depthwise_ ? Columns(done, 0) : grad_tiles_[worker].Reserve(locations * grad_row_);
      if (convolution_) {
        call_.PackAlong(call_.InOutput(grad_, first * problem_.out_channels), grad,
                        {size, problem_.out_channels, problem_.out_channels,
                         depthwise_ ? location_stride : grad_row_});
      }
      for (int tap = taps_.begin; tap < taps_.end && !depthwise_; ++tap) {
        ColumnGradients(first, size, tap, grad, Columns(done, tap));
      }
      if (!offsets_ && !mask_) return;
      tiles_.At(worker, first, size)
          .WriteSampleGradients(taps_, RowsFrom(done), DepthwiseFilters(), offsets_, mask_);
    });
  }

  void ColumnGradients(int64_t first_location, int count, int tap, const P* grad,
                       P* columns) const {
    const int64_t location_stride = LocationStride(taps_);
    if (!convolution_) {
      return call_.kernels.convert.widen(
          call_.InOutput(grad_, (first_location * problem_.taps() + tap) * problem_.channels),
          columns, {count, problem_.channels, problem_.column_size(), location_stride});
    }
    constexpr int64_t kDepth = 256;
    const int inputs = problem_.group_inputs();
    for (int group = 0; group < problem_.groups; ++group) {
      for (int64_t done = 0; done < depth_; done += kDepth) {
        const P* b = Filter(tap) + group * panels_ * panel_size_ + done * width_;
        call_.Multiply({count, inputs, 1, int(Min(kDepth, depth_ - done)),
                        grad + group * depth_ + done, grad_row_, 0, 1, b, panel_size_, 0, width_,
                        columns + group * inputs, location_stride, done > 0});
      }
    }
  }

  // Cuts the channels into enough slabs for all threads. A slab lies within one offset group.
  std::vector<Span> CutSlabs() const {
    const int most = RoundUp(CeilDiv(problem_.channels, call_.pool.threads()), 32);
    return CutEachGroup(problem_.channels, problem_.offset_group_channels(), most, 32);
  }

  // Each slab has its own padded sums, so a vector that runs past its channels harms no other slab.
  // `first` and `last` say whether this is the first or last chunk for `images_`.
  void ScatterChunk(int64_t first_location, int count, bool first, bool last) {
    const int64_t pixels = images_.size() * problem_.pixels();
    call_.pool.ParallelFor(slabs_.size(), [&](int64_t task, int worker) {
      const Span slab = slabs_[task];
      const int64_t padded = PaddedDepth(slab.size()), size = (1 + pixels) * padded;
      P* sums = sums_[task].Reserve(size);
      if (first) {
        PrepareToWrite(sums, size * sizeof(P), call_.pool.Limited(1));
        std::fill_n(sums, size, P(0));
      }
      for (int done = 0; done < count; done += kRunLocations) {
        tiles_.At(worker, first_location + done, Min(kRunLocations, count - done))
            .Scatter(taps_, slab, RowsFrom(done), DepthwiseFilters(), images_.begin, sums);
      }
      if (!last) return;
      const int64_t start = images_.begin * problem_.pixels() * problem_.channels + slab.begin;
      call_.kernels.convert.narrow(sums + padded, Advance(features_, problem_.dtype, start),
                                   {pixels, slab.size(), padded, problem_.channels}, false);
    });
  }

  const ConvCall<P>& call_;
  const ConvProblem& problem_;
  const void* grad_;
  void* features_;
  P *offsets_, *mask_;
  const bool convolution_, depthwise_;
  const int width_;
  const int64_t panels_, depth_, panel_size_, column_row_, grad_row_, tap_size_;
  const std::vector<Span> slabs_;

  // The images and taps in progress. Taps are cut up only if they are many, or their filters huge.
  Span images_{}, taps_{};
  Scratch<P> filters_, columns_;
  std::vector<Scratch<P>> sums_;
  PerWorker<Scratch<P>> grad_tiles_;
  Tiles<P> tiles_;
};

}  // namespace

template <class P>
void WriteInputGradients(const ConvCall<P>& call, const void* grad, const Operands& results) {
  InputGradients<P>(call, grad, results).Run();
}

template void WriteInputGradients(const ConvCall<float>&, const void*, const Operands&);
template void WriteInputGradients(const ConvCall<double>&, const void*, const Operands&);

}  // namespace tf_roiops::convolution::cpu
