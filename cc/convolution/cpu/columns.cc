// The forward pass of deform_im2col, which returns the samples themselves.
//
// Take a 3 x 3 kernel and 64 channels. A task takes 32 locations at a time. For each tap it locates
// the 32 samples, as in step 2 of forward.cc, and blends them straight into the output: tap 2 of a
// location goes to elements 128 to 191 of its 576. With channels first, a tap of up to 144
// locations is blended into scratch memory instead, and transposed from there into the output.
#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::convolution::cpu {

template <class P>
void WriteColumns(const ConvCall<P>& call, void* output) {
  // Few enough that the taps find each other's pixels in cache.
  constexpr int kLocationsAtOnce = 32;
  const ConvProblem& problem = call.problem;
  const int width = problem.offset_group_channels();
  const int64_t element = SizeOf(problem.dtype);
  const bool stream = IsWorthStreaming(
      output, problem.locations() * problem.column_size() * element, width * element);
  Tiles<P> tiles(call);
  call.pool.ParallelRuns(problem.locations(), [&](int64_t begin, int64_t end, int worker) {
    for (int64_t first = begin; first < end; first += kLocationsAtOnce) {
      void* rows = Advance(output, problem.dtype, first * problem.column_size());
      tiles.At(worker, first, Min<int64_t>(kLocationsAtOnce, end - first))
          .SampleNarrow({0, problem.taps()}, {0, problem.channels},
                        {rows, problem.channels, problem.column_size()}, stream);
    }
  });
}

template <class P>
void WriteColumnsFirst(const ConvCall<P>& call, void* output) {
  const ConvProblem& problem = call.problem;
  const int64_t locations = problem.image_locations(), tiles = CeilDiv(locations, kTileLocations);
  const int64_t bytes = problem.locations() * problem.column_size() * SizeOf(problem.dtype);
  Tiles<P> samplers(call);
  call.pool.ParallelRuns(problem.images * tiles, [&](int64_t begin, int64_t end, int worker) {
    TransposingWriter writer(problem.dtype, bytes);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / tiles, first = task % tiles * kTileLocations;
      const int count = Min<int64_t>(kTileLocations, locations - first);
      Tile<P>& tile = samplers.At(worker, image * locations + first, count);
      void* room = writer.Room(int64_t{count} * problem.channels);
      for (int tap = 0; tap < problem.taps(); ++tap) {
        tile.SampleNarrow({tap, tap + 1}, {0, problem.channels}, {room, 0, problem.channels},
                          false);
        const int64_t start = (image * problem.column_size() + tap) * locations + first;
        writer.Write({room, problem.channels, count, problem.channels,
                      Advance(output, problem.dtype, start), problem.taps() * locations});
      }
    }
  });
}

template void WriteColumns(const ConvCall<float>&, void*);
template void WriteColumns(const ConvCall<double>&, void*);
template void WriteColumnsFirst(const ConvCall<float>&, void*);
template void WriteColumnsFirst(const ConvCall<double>&, void*);

}  // namespace tf_roiops::convolution::cpu
