// Depthwise convolution has one filter for each channel, so there is no matrix product, and each
// sample is used as soon as it is made.
//
// Take a 3 x 3 kernel and 64 channels. Forward, a task takes 48 locations at a time:
//
// 1. It locates all 9 taps, which gives each location 36 addresses and weights.
// 2. For each location and tap, `convolve` blends the four pixels, multiplies the 64 results by the
//    tap's 64 filter values, and adds them to sums in registers. Neighbouring taps read much the
//    same pixels, and find them in cache.
// 3. It rounds the 48 x 64 sums into the output.
//
// For the filters' gradient, a task owns a share of the locations. For each tap, `correlate`
// multiplies the samples by the output's gradient and adds them to the share's 9 x 64 sums. The
// shares are then added in order. The other gradients are in input_gradients.cc.
#include <algorithm>

#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"

namespace tf_roiops::convolution::cpu {
namespace {

constexpr int kLocationsAtOnce = 48, kChannels = 512, kTapsAtOnce = 9;
// The most shares for the filters' gradient. Their number depends only on the shapes, and so does
// the order of the sums.
constexpr int kMostShares = 32;

}  // namespace

template <class P>
void ConvolveDepthwise(const ConvCall<P>& call, void* output) {
  const ConvProblem& problem = call.problem;
  const int64_t filter_row = PaddedRow(problem.channels), row = PaddedRow(kChannels);
  Scratch<P> filters;
  call.kernels.convert.widen(call.Filters(0), filters.Reserve(problem.taps() * filter_row),
                             {problem.taps(), problem.channels, problem.channels, filter_row});
  const std::vector<Span> blocks = CutEvenly(problem.channels, kChannels, kWidestVector);
  const std::vector<Span> tap_runs = CutEvenly(problem.taps(), kTapsAtOnce);
  struct Arrays {
    Scratch<P> sums, weights;
    Scratch<intptr_t> addresses;
  };
  constexpr int kEntries = 4 * kTilePitch * kTapsAtOnce;
  const ThreadPool workers =
      call.pool.Limited(kWorkerBytes / (kLocationsAtOnce * row * sizeof(P) + 16 * kEntries));
  PerWorker<Arrays> scratch(workers);
  Tiles<P> tiles(call);
  workers.ParallelRuns(problem.locations(), [&](int64_t begin, int64_t end, int worker) {
    P *sums = scratch[worker].sums.Reserve(kLocationsAtOnce * row),
      *weights = scratch[worker].weights.Reserve(kEntries);
    intptr_t* addresses = scratch[worker].addresses.Reserve(kEntries);
    for (int64_t first = begin; first < end; first += kLocationsAtOnce) {
      const int count = Min<int64_t>(kLocationsAtOnce, end - first);
      Tile<P>& tile = tiles.At(worker, first, count);
      for (const Span block : blocks) {
        ForEachPart(block, problem.offset_group_channels(), [&](int, Span part) {
          for (const Span taps : tap_runs) {
            call.kernels.depthwise.convolve(
                tile.LocateOnMap(taps, part, addresses, weights),
                {filters.data() + taps.begin * filter_row + part.begin, filter_row},
                {sums + (part.begin - block.begin), row, false}, taps.begin > 0);
          }
        });
        call.kernels.convert.narrow(
            sums, Advance(output, problem.dtype, first * problem.channels + block.begin),
            {count, block.size(), row, problem.channels}, false);
      }
    }
  });
}

template <class P>
void WriteDepthwiseFilterGradient(const ConvCall<P>& call, const void* grad, void* gradient) {
  const ConvProblem& problem = call.problem;
  const int64_t size = problem.column_size(), pitch = size + kWidestVector,
                row = PaddedRow(kChannels);
  const int64_t most = Clamp<int64_t>(kChunkBytes / sizeof(P) / pitch, 1, kMostShares);
  const int64_t share = RoundUp(CeilDiv(problem.locations(), most), kLocationsAtOnce);
  const int64_t shares = CeilDiv(problem.locations(), share);
  Scratch<P> partials;
  partials.Reserve(shares * pitch);
  const std::vector<Span> blocks = CutEvenly(problem.channels, kChannels, kWidestVector);
  PerWorker<Scratch<P>> scratch(call.pool);
  Tiles<P> tiles(call);
  call.pool.ParallelFor(shares, [&](int64_t task, int worker) {
    P *sums = partials.data() + task * pitch,
      *grads = scratch[worker].Reserve(kLocationsAtOnce * row);
    std::fill_n(sums, pitch, P(0));
    const int64_t end = Min((task + 1) * share, problem.locations());
    for (int64_t first = task * share; first < end; first += kLocationsAtOnce) {
      const int count = Min<int64_t>(kLocationsAtOnce, end - first);
      Tile<P>& tile = tiles.At(worker, first, count);
      for (const Span block : blocks) {
        call.kernels.convert.widen(call.InOutput(grad, first * problem.channels + block.begin),
                                   grads, {count, block.size(), problem.channels, row});
        ForEachPart(block, problem.offset_group_channels(), [&](int, Span part) {
          for (int64_t tap = 0; tap < problem.taps(); ++tap) {
            call.kernels.depthwise.correlate(tile.LocateOnMap(tap, part),
                                             {grads + (part.begin - block.begin), row},
                                             sums + tap * problem.channels + part.begin);
          }
        });
      }
    }
  });
  call.AddUp(partials.data(), shares, pitch, size, gradient);
}

template void ConvolveDepthwise(const ConvCall<float>&, void*);
template void ConvolveDepthwise(const ConvCall<double>&, void*);
template void WriteDepthwiseFilterGradient(const ConvCall<float>&, const void*, void*);
template void WriteDepthwiseFilterGradient(const ConvCall<double>&, const void*, void*);

}  // namespace tf_roiops::convolution::cpu
