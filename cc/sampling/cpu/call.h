// What the CPU passes share. Work comes in chunks: a few hundred samples of one plane, which is one
// group of one image. How sites fall into chunks does not depend on the threads.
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
  // Among the plane's chunks.
  int64_t number;
};

template <class P>
class Call {
 public:
  // `upstream` is the gradient of the output. One of the two is null.
  Call(const Problem& given, const void* upstream, const void* output, const ThreadPool& lent);

  const Problem& problem;
  const ThreadPool pool;
  const TapKernels<P> taps = ActiveMicrokernels<TapKernels<P>>(problem.map_dtype);
  const GeometryKernels<P> geometry = ActiveMicrokernels<GeometryKernels<P>>(problem.dtype);
  const int corners = problem.corners();
  const int chunk_sites =
      Clamp<int64_t>((corners > 4 ? 128 : 256) / problem.points, 1, problem.sites);
  const int64_t plane_chunks = CeilDiv(problem.sites, chunk_sites);
  const PaddedRows map, grad;
  // The gradient of the output, or an output whose rows are too narrow to be streamed.
  const void* rows_to_fetch;
  Pattern<P> pattern;

  int64_t planes() const { return int64_t{problem.images} * problem.groups; }
  // In a tensor of `rows` in each image, such as the map or the output.
  int64_t RowStart(int64_t image, int64_t rows, int64_t row, int group) const {
    return ((image * rows + row) * problem.groups + group) * problem.depth;
  }
  OutputRows RowsOf(const Tensor& result, int64_t start) const;

 private:
  std::vector<P> reals_;
  std::vector<int32_t> integers_;
};

// A worker's arrays for the chunk in hand.
template <class P>
class Worker {
 public:
  explicit Worker(const Call<P>& call);

  // Fills `pixels` and `weights`.
  void Locate(ChunkPlace place);
  Taps<P> taps() const;
  // Gives the pixels these addresses.
  Taps<P> TapsAt(const RowPlaces& places);
  // The chunk's plane of the map.
  RowPlaces Plane() const;
  // The address of each sample's gradient.
  const intptr_t* FindGrads();
  int samples() const { return chunk.sites * call_.problem.points; }

  Chunk<P> chunk;
  // Of the chunk's first sample among all, and of its first row in the output.
  int64_t first_sample, first_output;
  int32_t* pixels;
  P *weights, *dots;
  int* selected;
  // For an output with channels first.
  std::optional<TransposingWriter> writer;

 private:
  void PlanFetches(int64_t row);

  const Call<P>& call_;
  ChunkPlace place_;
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

  // Calls visit(worker, place) in parallel, with each chunk located. The groups of the same sites
  // come together, as they share lines of the cache.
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
