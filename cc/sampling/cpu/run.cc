#include "cc/cpu/run.h"

#include "cc/core/error.h"
#include "cc/sampling/core/frame.h"
#include "cc/sampling/cpu/map_gradient.h"
#include "cc/sampling/cpu/thin.h"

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
void Forward(const Call<P>& call, const Tensor& output, bool channels_first) {
  const Problem& problem = call.problem;
  const auto blend = [&](Worker<P>& worker, OutputRows rows) {
    call.taps.blend(worker.TapsAt(worker.Plane()), rows);
  };
  Workers<P>(call).ForEachChunk([&](Worker<P>& worker, ChunkPlace place) {
    if (!channels_first || problem.channels() == 1) {
      return blend(worker, call.RowsOf(output, worker.first_output));
    }
    if (!worker.writer) worker.writer.emplace(output.dtype, output.bytes());
    void* room = worker.writer->Room(int64_t{worker.chunk.sites} * problem.depth);
    blend(worker, {room, problem.depth, false});
    const int64_t start = call.RowStart(place.image, 1, 0, place.group) * problem.sites;
    worker.writer->Write({room, problem.depth, worker.chunk.sites, problem.depth,
                          Advance(output.data, output.dtype, start + worker.chunk.first_site),
                          problem.sites});
  });
}

template <class P>
void Backward(const Call<P>& call, const Tensor& map, P* of_positions, const Tensor& weights) {
  P* of_weights = weights.as<P>();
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
  const void* grad = inputs[kGrad].data;
  const Tensor &output = results[kOutput], &positions = PositionsIn(op, results);
  P* of_positions = positions.as<P>();
  if (positions && problem.rule.reads_one_pixel()) {
    FillWithZeros(std::exchange(of_positions, nullptr), positions.bytes(), pool);
  }
  if (IsThin(problem)) {
    if (output) return SampleThin<P>(problem, output, op.channels_first(), pool);
    return DifferentiateThin(problem, grad, MapIn(op, results), of_positions, pool);
  }
  const Call<P> call(problem, grad, output.data, pool);
  if (output) return Forward(call, output, op.channels_first());
  Backward(call, MapIn(op, results), of_positions, results[kWeights]);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  const auto run = [](const Op& op, const Operands& inputs, const auto&... rest) {
    (inputs.dtype() == DType::kFloat64 ? RunAs<double> : RunAs<float>)(op, inputs, rest...);
  };
  Families::Add(kFamily, {run, [](const Op&) { return true; }});
}

}  // namespace
}  // namespace tf_roiops::sampling::cpu
