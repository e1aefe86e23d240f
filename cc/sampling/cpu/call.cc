#include "cc/sampling/cpu/call.h"

#include <algorithm>

#include "cc/sampling/core/frame.h"

namespace tf_roiops::sampling::cpu {
namespace {

// Finding a pixel costs about as much as streaming 8 channels through it.
double WorkOf(const Problem& problem) {
  const double samples = double(problem.images) * problem.queries * problem.groups * problem.points;
  return (samples * problem.corners() +
          double(problem.images) * problem.pixels * problem.groups / 4) *
         (problem.depth + 8);
}

}  // namespace

template <class P>
Call<P>::Call(const Problem& given, const void* upstream, const void* output,
              const ThreadPool& lent)
    : problem(given),
      pool(lent.For(WorkOf(given))),
      map(given.map, given.map_dtype, RowStart(given.images, given.pixels, 0, 0), given.depth),
      grad(upstream, given.dtype, upstream ? RowStart(given.images, given.queries, 0, 0) : 0,
           given.depth),
      rows_to_fetch(upstream                      ? upstream
                    : given.depth < kWidestVector ? output
                                                  : nullptr) {
  // The extra vector lets loops run past the last sample, and keeps the arrays in different cache
  // sets.
  const int pitch = RoundUp(chunk_queries * problem.points, kWidestVector) + kWidestVector;
  pattern = {};
  pattern.rule = problem.rule;
  pattern.axes = problem.axes;
  pattern.points = problem.points;
  pattern.pitch = pitch;
  pattern.queries_per_row = problem.queries_per_row;
  std::copy_n(problem.row_step, 2, pattern.row_step);
  std::copy_n(problem.column_step, 2, pattern.column_step);
  pattern.query_stride = int64_t{problem.groups} * problem.points;

  std::vector<Frame<P>> frames(problem.points);
  for (int point = 0; point < problem.points; ++point) frames[point] = FrameOf<P>(problem, point);
  reals_.reserve(12 * pitch);
  integers_.reserve(5 * pitch);
  // Appends an array with entry(frame, query) for each sample of a chunk, and returns its start.
  // The vectors have been reserved, so earlier arrays do not move.
  const auto tabulate = [&](auto& arrays, auto entry) {
    for (int query = 0, i = 0; i < pitch; ++query) {
      for (int point = 0; point < problem.points && i < pitch; ++point, ++i) {
        arrays.push_back(entry(frames[point], query));
      }
    }
    return arrays.data() + arrays.size() - pitch;
  };
  for (int i = 0; i < problem.axes; ++i) {
    pattern.shift[i] = tabulate(reals_, [&](auto& frame, int) { return frame.axis[i].shift; });
    pattern.scale[i] = tabulate(reals_, [&](auto& frame, int) { return frame.axis[i].scale; });
    pattern.origin[i] = tabulate(reals_, [&](auto& frame, int) { return frame.axis[i].origin; });
    pattern.size[i] = tabulate(reals_, [&](auto& frame, int) { return frame.axis[i].size; });
    pattern.stride[i] = tabulate(integers_, [&](auto& frame, int) { return frame.axis[i].stride; });
  }
  pattern.first_pixel = tabulate(integers_, [](auto& frame, int) { return frame.first_pixel; });
  pattern.query = tabulate(integers_, [](auto&, int query) { return query; });
}

template <class P>
OutputRows Call<P>::RowsOf(const Tensor& result, int64_t start) const {
  return {Advance(result.data, result.dtype, start), problem.channels(),
          IsWorthStreaming(result.data, result.bytes(), problem.depth * SizeOf(result.dtype))};
}

template <class P>
Worker<P>::Worker(const Call<P>& call) : call_(call) {
  const int64_t pitch = call.pattern.pitch, entries = call.corners * pitch;
  const int64_t bytes = (entries + pitch) * (sizeof(intptr_t) + sizeof(int32_t)) +
                        kSpareAddresses * sizeof(intptr_t) +
                        (2 * entries + kChunkArrays * pitch) * sizeof(P);
  memory_ = Buffer(bytes);
  std::memset(memory_.data(), 0, bytes);
  addresses_ = static_cast<intptr_t*>(memory_.data());
  grads_ = addresses_ + entries + kSpareAddresses;
  weights = reinterpret_cast<P*>(grads_ + pitch);
  dots = weights + entries;
  chunk.scratch = dots + entries;
  pixels = reinterpret_cast<int32_t*>(chunk.scratch + kChunkArrays * pitch);
  selected = pixels + entries;
}

template <class P>
void Worker<P>::Locate(ChunkPlace place) {
  const Problem& problem = call_.problem;
  place_ = place;
  chunk.first_query = place.number * call_.chunk_queries;
  chunk.queries = Min<int64_t>(call_.chunk_queries, problem.queries - chunk.first_query);
  const int64_t row =
      (place.image * problem.queries + chunk.first_query) * problem.groups + place.group;
  first_sample = row * problem.points;
  first_output = row * problem.depth;
  const int64_t all = call_.planes() * problem.queries * problem.points;
  const P *positions = static_cast<const P*>(problem.positions),
          *factors = static_cast<const P*>(problem.weights);
  chunk.positions = positions + first_sample * problem.axes;
  chunk.positions_end = positions + all * problem.axes;
  chunk.weights = factors ? factors + first_sample : nullptr;
  chunk.weights_end = factors ? factors + all : nullptr;
  PlanFetches(row);
  call_.geometry.locate(call_.pattern, chunk, pixels, weights);
  // The first and last samples rule out most chunks that meet the map.
  bool same;
  const bool off_map =
      call_.corners > 1 && pixels[0] < 0 && pixels[samples() - 1] < 0 &&
      call_.geometry.reach(pixels, call_.pattern.pitch, call_.corners, samples(), &same).empty();
  corners_ = off_map ? 1 : call_.corners;
}

// Lists the next chunk's positions, weights and rows, for `locate` to prefetch as it works.
template <class P>
void Worker<P>::PlanFetches(int64_t row) {
  const Problem& problem = call_.problem;
  const auto rows = [&](const void* data, int64_t first, int64_t count, int64_t bytes) -> Upcoming {
    if (!data) return {};
    const uintptr_t address = reinterpret_cast<uintptr_t>(data) + first * bytes;
    if (problem.groups > 1) return {address, count, bytes, problem.groups * bytes};
    return {address, CeilDiv(count * bytes, kCacheLine), 1, kCacheLine};
  };
  const int64_t queries = call_.chunk_queries, row_bytes = problem.depth * SizeOf(problem.dtype);
  const int64_t next = row + queries * problem.groups;
  chunk.upcoming[0] =
      rows(problem.positions, next, queries, problem.points * problem.axes * sizeof(P));
  chunk.upcoming[1] = rows(problem.weights, next, queries, problem.points * sizeof(P));
  chunk.upcoming[2] =
      rows(queries * row_bytes <= 8192 ? call_.rows_to_fetch : nullptr, next, queries, row_bytes);
}

template <class P>
Taps<P> Worker<P>::taps() const {
  return {addresses_,           weights,       call_.pattern.pitch, corners_,
          call_.problem.points, chunk.queries, call_.problem.depth};
}

template <class P>
Taps<P> Worker<P>::TapsAt(const RowPlaces& places) {
  call_.taps.find_addresses(pixels, corners_ * call_.pattern.pitch, places, addresses_);
  return taps();
}

template <class P>
RowPlaces Worker<P>::Plane() const {
  const Problem& problem = call_.problem;
  return call_.map.From(call_.RowStart(place_.image, problem.pixels, 0, place_.group),
                        problem.pixels, problem.channels());
}

template <class P>
const intptr_t* Worker<P>::FindGrads() {
  call_.taps.find_addresses(call_.pattern.query, call_.pattern.pitch,
                            call_.grad.From(first_output, chunk.queries, call_.problem.channels()),
                            grads_);
  return grads_;
}

template class Call<float>;
template class Call<double>;
template class Worker<float>;
template class Worker<double>;

}  // namespace tf_roiops::sampling::cpu
