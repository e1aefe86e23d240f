#include "cc/cpu/run.h"

#include "cc/core/error.h"
#include "cc/sampling/core/frame.h"
#include "cc/sampling/cpu/map_gradient.h"

namespace tf_roiops::sampling::cpu {
namespace {

[[noreturn]] void RefuseLevels(const Problem& problem) {
  std::ostringstream shapes;
  for (int i = 0; i < problem.levels; ++i) {
    shapes << (i ? ", " : "") << problem.level_shapes[2 * i] << " x "
           << problem.level_shapes[2 * i + 1];
  }
  const int64_t total = PixelsBefore(problem, problem.levels);
  if (total < 0)
    Refuse("level_shapes must have sides from 0 to ", kMaxSide, ", got ", shapes.str());
  Refuse("level_shapes (", shapes.str(), ") add up to ", total, " pixels, but values has ",
         problem.pixels);
}

template <class P>
void Forward(const Call<P>& call, const Tensor& output) {
  Workers<P>(call).ForEachChunk([&](Worker<P>& worker, ChunkPlace) {
    const OutputRows rows = call.RowsOf(output, worker.first_output);
    if (call.problem.groups == 1 && IsPixels(worker.taps())) {
      return call.taps.blend_pixels(worker.taps(), worker.pixels, worker.Plane(), rows.data);
    }
    call.taps.blend(worker.TapsAt(worker.Plane()), rows);
  });
}

template <class P>
void Backward(const Call<P>& call, const Tensor& map, const Tensor& positions,
              const Tensor& weights) {
  const bool flat = call.problem.rule.reads_one_pixel();
  if (positions && flat) FillWithZeros(positions.data, positions.bytes(), call.pool);
  P *of_positions = flat ? nullptr : positions.as<P>(), *of_weights = weights.as<P>();
  std::optional<MapGradient<P>> of_map;
  if (map && map.bytes()) of_map.emplace(call);
  Workers<P> workers(call);
  workers.ForEachChunk([&](Worker<P>& worker, ChunkPlace place) {
    if (of_positions || of_weights) {
      call.taps.dot(worker.TapsAt(worker.Plane()), worker.FindGrads(), worker.dots);
      call.geometry.differentiate(
          call.pattern, worker.chunk, worker.dots,
          of_positions ? of_positions + worker.first_sample * call.problem.axes : nullptr,
          of_weights ? of_weights + worker.first_sample : nullptr);
    }
    if (of_map) of_map->Survey(worker, place);
  });
  if (of_map) of_map->Write(workers, map);
}

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  const Problem problem = MakeProblem(op, inputs);
  if (problem.kind == Kind::kAttention && !LevelsFit(problem)) RefuseLevels(problem);
  if (problem.empty()) {
    for (const Tensor& result : results.tensors) FillWithZeros(result.data, result.bytes(), pool);
    return;
  }
  const Call<P> call(problem, inputs[kGrad].data, results[kOutput].data, pool);
  if (results[kOutput]) return Forward(call, results[kOutput]);
  Backward(call, MapIn(op, results), PositionsIn(op, results), results[kWeights]);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, [](const Op& op, const Operands& inputs, const auto&... rest) {
    (inputs.dtype() == DType::kFloat64 ? RunAs<double> : RunAs<float>)(op, inputs, rest...);
  });
}

}  // namespace
}  // namespace tf_roiops::sampling::cpu
