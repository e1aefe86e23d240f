// The samples themselves, as a result.
#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::convolution::cpu {

template <class P>
void WriteColumns(const ConvCall<P>& call, void* output) {
  // Few enough that the taps find each other's pixels in cache.
  constexpr int kSites = 32;
  const ConvProblem& problem = call.problem;
  const int width = problem.offset_group_channels();
  const int64_t element = SizeOf(problem.dtype);
  const bool stream =
      IsWorthStreaming(output, problem.sites() * problem.column_size() * element, width * element);
  Tiles<P> tiles(call);
  call.pool.ParallelRuns(problem.sites(), [&](int64_t begin, int64_t end, int worker) {
    for (int64_t first = begin; first < end; first += kSites) {
      void* rows = Advance(output, problem.dtype, first * problem.column_size());
      tiles.At(worker, first, Min<int64_t>(kSites, end - first))
          .SampleNarrow({0, problem.taps()}, {0, problem.channels},
                        {rows, problem.channels, problem.column_size()}, stream);
    }
  });
}

template <class P>
void WriteColumnsFirst(const ConvCall<P>& call, void* output) {
  const ConvProblem& problem = call.problem;
  const int64_t sites = problem.image_sites(), tiles = CeilDiv(sites, kTileSites);
  const int64_t bytes = problem.sites() * problem.column_size() * SizeOf(problem.dtype);
  Tiles<P> samplers(call);
  call.pool.ParallelRuns(problem.images * tiles, [&](int64_t begin, int64_t end, int worker) {
    TransposingWriter writer(problem.dtype, bytes);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / tiles, first = task % tiles * kTileSites;
      const int count = Min<int64_t>(kTileSites, sites - first);
      Tile<P>& tile = samplers.At(worker, image * sites + first, count);
      void* room = writer.Room(int64_t{count} * problem.channels);
      for (int tap = 0; tap < problem.taps(); ++tap) {
        tile.SampleNarrow({tap, tap + 1}, {0, problem.channels}, {room, 0, problem.channels},
                          false);
        const int64_t start = (image * problem.column_size() + tap) * sites + first;
        writer.Write({room, problem.channels, count, problem.channels,
                      Advance(output, problem.dtype, start), problem.taps() * sites});
      }
    }
  });
}

template void WriteColumns(const ConvCall<float>&, void*);
template void WriteColumns(const ConvCall<double>&, void*);
template void WriteColumnsFirst(const ConvCall<float>&, void*);
template void WriteColumnsFirst(const ConvCall<double>&, void*);

}  // namespace tf_roiops::convolution::cpu
