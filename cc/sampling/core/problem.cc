#include "cc/sampling/core/problem.h"

namespace tf_roiops::sampling {
namespace {

void ReadAttention(const Shape& values, const Shape& locations, Problem& problem) {
  problem.pixels = values[1];
  problem.groups = values[2];
  problem.queries = locations[1];
  if (!problem.levels) {
    for (; problem.levels < locations[3]; ++problem.levels) {
      problem.level_ends[problem.levels] = (problem.levels + 1) * locations[4];
    }
  }
  problem.points = problem.levels ? problem.level_ends[problem.levels - 1] : 0;
}

void ReadAggregate(const Shape& features, const Shape& offsets, Problem& problem) {
  Window& window = problem.window;
  for (const int axis : {kY, kX}) {
    window.pads[axis][0] = Pad(window, axis, features[1 + axis], window.kernel[axis]).before;
  }
  problem.points = problem.taps();
  problem.groups = offsets[3] / 2 / problem.points;
  problem.depth /= problem.groups;
  problem.queries_per_row = offsets[2];
  problem.column_step[0] = window.strides[kX];
  problem.row_step[1] = window.strides[kY];
}

}  // namespace

Problem MakeProblem(const Op& op, const Operands& inputs) {
  Problem problem{};
  static_cast<Options&>(problem) = op.options<Options>();
  const Tensor &map = MapIn(op, inputs), &positions = PositionsIn(op, inputs);
  problem.map_dtype = map.dtype;
  problem.dtype = OutputFor(map.dtype);
  problem.map = map.data;
  problem.positions = positions.data;
  problem.weights = inputs[kWeights].data;
  problem.level_shapes = Integers::Of(inputs[kLevelShapes]);
  problem.images = map.shape[0];
  problem.depth = map.shape[-1];
  problem.axes = map.shape.rank() - 2;
  if (problem.kind == Kind::kAttention) {
    ReadAttention(map.shape, positions.shape, problem);
    return problem;
  }
  problem.groups = problem.points = problem.pixels = problem.queries = 1;
  for (int axis = 0; axis < problem.axes; ++axis) {
    problem.size[axis] = map.shape[problem.kind == Kind::kFlow ? 1 + axis : -2 - axis];
    problem.pixels *= problem.size[axis];
  }
  for (int axis = 1; axis < positions.shape.rank() - 1; ++axis) {
    problem.queries = Product(problem.queries, positions.shape[axis]);
  }
  if (problem.kind == Kind::kAggregate) ReadAggregate(map.shape, positions.shape, problem);
  if (problem.kind == Kind::kFlow) {
    problem.queries_per_row = positions.shape[2];
    problem.row_step[0] = problem.column_step[1] = 1;
  }
  return problem;
}

}  // namespace tf_roiops::sampling
