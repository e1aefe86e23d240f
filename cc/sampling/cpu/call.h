// What the passes of wide.h share. Work comes in chunks of about 256 samples, or 128 for bicubic
// and trilinear ones. A chunk has consecutive queries of one plane, and a plane is one group of one
// image. How queries fall into chunks does not depend on the number of threads.
#pragma once

#include <optional>

#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/memory.h"
#include "cc/cpu/padded_rows.h"
#include "cc/cpu/transpose.h"
#include "cc/sampling/core/problem.h"
#include "cc/sampling/cpu/simd/geometry.h"

namespace tf_roiops::sampling::cpu {

struct ChunkPlace {
  int64_t image;
  int group;
  // Which of the plane's chunks this is.
  int64_t number;
};

// What is the same for all threads.
template <class P>
class Call {
 public:
  // A backward pass gives `upstream`, the gradient of the output, and a forward pass gives
  // `output`. The other is null.
  Call(const Problem& given, const void* upstream, const void* output, const ThreadPool& lent);

  const Problem& problem;
  const ThreadPool pool;
  const TapKernels<P> taps = ActiveMicrokernels<TapKernels<P>>(problem.map_dtype);
  const GeometryKernels<P> geometry = ActiveMicrokernels<GeometryKernels<P>>(problem.dtype);
  const int corners = problem.corners();
  const int chunk_queries =
      Clamp<int64_t>((corners > 4 ? 128 : 256) / problem.points, 1, problem.queries);
  const int64_t plane_chunks = CeilDiv(problem.queries, chunk_queries);
  // The map and the output's gradient. A row is the `depth` channels of one group.
  const PaddedRows map, grad;
  // What to prefetch for the next chunk: the output's gradient, or an output whose rows are too
  // short for streaming stores. May be null.
  const void* rows_to_fetch;
  Pattern<P> pattern;

  int64_t planes() const { return int64_t{problem.images} * problem.groups; }
  // The element at which a row starts, in a tensor with `rows` pixels or queries in each image.
  int64_t RowStart(int64_t image, int64_t rows, int64_t row, int group) const {
    return ((image * rows + row) * problem.groups + group) * problem.depth;
  }
  OutputRows RowsOf(const Tensor& result, int64_t start) const;

 private:
  std::vector<P> reals_;
  std::vector<int32_t> integers_;
};

// One thread's arrays for the chunk that it is working on.
template <class P>
class Worker {
 public:
  explicit Worker(const Call<P>& call);

  // Moves to a chunk, and fills `pixels` and `weights` for each corner of its samples.
  void Locate(ChunkPlace place);
  // If the whole chunk is off the map, this gives only the first corner of each sample. That is
  // enough, because a sample's corners have either all finite weights or none.
  Taps<P> taps() const;
  // Turns `pixels` into addresses within `places`, and returns them with the weights. The places
  // are those of the map for reading, and those of the gradient's sums for scattering.
  Taps<P> TapsAt(const RowPlaces& places);
  // Where the pixels of the chunk's plane lie in the map.
  RowPlaces Plane() const;
  // Returns, for each sample, the address of its query's row in the output's gradient.
  const intptr_t* FindGrads();
  int samples() const { return chunk.queries * call_.problem.points; }

  Chunk<P> chunk;
  // The number of the chunk's first sample in the whole call, and where its first query starts in
  // the output, in elements.
  int64_t first_sample, first_output;
  // Corner c of sample i is entry c * pattern.pitch + i of these three. A pixel off the map is -1.
  int32_t* pixels;
  P *weights, *dots;
  // Room for a list of the chunk's samples.
  int* selected;
  // For an output with channels first.
  std::optional<TransposingWriter> writer;

 private:
  void PlanFetches(int64_t row);

  const Call<P>& call_;
  ChunkPlace place_;
  // How many corners of each sample `taps` gives.
  int corners_;
  Buffer memory_;
  intptr_t *addresses_, *grads_;
};

// Makes each thread's Worker when it is first needed.
template <class P>
class Workers {
 public:
  explicit Workers(const Call<P>& call) : call_(call), made_(call.pool) {}

  Worker<P>& operator[](int thread) {
    return made_[thread] ? *made_[thread] : made_[thread].emplace(call_);
  }

  // Locates every chunk and calls visit(worker, place), in parallel. All groups of the same queries
  // are taken one after another, because they share cache lines.
  template <class Visit>
  void ForEachChunk(Visit visit) {
    const int groups = call_.problem.groups;
    const int64_t chunks = call_.plane_chunks;
    call_.pool.ParallelRuns(call_.planes() * chunks, [&](int64_t begin, int64_t end, int thread) {
      Worker<P>& worker = (*this)[thread];
      for (int64_t item = begin; item < end; ++item) {
        const ChunkPlace place{item / groups / chunks, int(item % groups), item / groups % chunks};
        worker.Locate(place);
        visit(worker, place);
      }
    });
  }

 private:
  const Call<P>& call_;
  PerWorker<std::optional<Worker<P>>> made_;
};

}  // namespace tf_roiops::sampling::cpu
