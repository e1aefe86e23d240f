// The passes of the wide path. wide.h walks through them.
#include "cc/sampling/cpu/wide.h"

#include <algorithm>

#include "cc/sampling/cpu/map_gradient.h"

namespace tf_roiops::sampling::cpu {

template <class P>
void SampleWide(const Call<P>& call, const Tensor& output, bool channels_first) {
  const Problem& problem = call.problem;
  const auto blend = [&](Worker<P>& worker, OutputRows rows) {
    call.taps.blend(worker.TapsAt(worker.Plane()), rows);
  };
  Workers<P>(call).ForEachChunk([&](Worker<P>& worker, ChunkPlace place) {
    if (!channels_first || problem.channels() == 1) {
      return blend(worker, call.RowsOf(output, worker.first_output));
    }
    if (!worker.writer) worker.writer.emplace(output.dtype, output.bytes());
    void* room = worker.writer->Room(int64_t{worker.chunk.queries} * problem.depth);
    blend(worker, {room, problem.depth, false});
    const int64_t start = call.RowStart(place.image, 1, 0, place.group) * problem.queries;
    worker.writer->Write({room, problem.depth, worker.chunk.queries, problem.depth,
                          Advance(output.data, output.dtype, start + worker.chunk.first_query),
                          problem.queries});
  });
}

template <class P>
void DifferentiateWide(const Call<P>& call, const Tensor& map_grad, P* position_grad,
                       P* weight_grad) {
  std::optional<MapGradient<P>> bands;
  if (map_grad && map_grad.bytes()) bands.emplace(call);
  Workers<P> workers(call);
  workers.ForEachChunk([&](Worker<P>& worker, ChunkPlace place) {
    if (position_grad || weight_grad) {
      const Taps<P> taps = worker.TapsAt(worker.Plane());
      call.taps.dot(taps, worker.FindGrads(), worker.dots);
      // The corners that were left out have the first corner's dots.
      for (int corner = taps.corners; corner < call.corners; ++corner)
        std::copy_n(worker.dots, taps.pitch, worker.dots + corner * taps.pitch);
      call.geometry.differentiate(
          call.pattern, worker.chunk, worker.dots,
          position_grad ? position_grad + worker.first_sample * call.problem.axes : nullptr,
          weight_grad ? weight_grad + worker.first_sample : nullptr);
    }
    if (bands) bands->Survey(worker, place);
  });
  if (bands) bands->Write(workers, map_grad);
}

template void SampleWide(const Call<float>&, const Tensor&, bool);
template void SampleWide(const Call<double>&, const Tensor&, bool);
template void DifferentiateWide(const Call<float>&, const Tensor&, float*, float*);
template void DifferentiateWide(const Call<double>&, const Tensor&, double*, double*);

}  // namespace tf_roiops::sampling::cpu
