#include "cc/boxes/core/problem.h"

namespace tf_roiops::boxes {

BoxProblem MakeProblem(const BoxOptions& options, const Operands& inputs) {
  BoxProblem problem{};
  static_cast<BoxOptions&>(problem) = options;
  problem.map_dtype = inputs.dtype();
  problem.dtype = OutputFor(problem.map_dtype);
  problem.images = inputs[kFeatures].shape[0];
  problem.channels = inputs[kFeatures].shape[3] / problem.cell_count();
  const std::vector<Tensor> pyramid = inputs.All(kFeatures);
  for (int level = 0; level < options.levels; ++level) {
    const Tensor& map = pyramid[level];
    problem.maps[level] = {{int(map.shape[1]), int(map.shape[2])}, map.data};
  }
  const Shape& boxes = inputs[kBoxes].shape;
  problem.columns = boxes[-1];
  problem.padded_count = boxes.elements() / problem.columns;
  problem.index_column = problem.columns > options.coordinates();
  problem.rows_per_image = boxes.rank() == 3 ? boxes[1] : 0;
  problem.boxes = inputs[kBoxes].data;
  problem.box_indices = Integers::Of(inputs[kBoxIndices]);
  problem.boxes_per_image = Integers::Of(inputs[kBoxesPerImage]);
  problem.box_levels = Integers::Of(inputs[kLevels]);
  problem.real_count = Integers::Of(inputs[kRealCount]);
  const Tensor& offsets = inputs[kOffsets];
  problem.offsets = offsets.data;
  problem.parts[kY] = offsets ? offsets.shape[-3] : 1;
  problem.parts[kX] = offsets ? offsets.shape[-2] : 1;
  problem.classes = offsets ? offsets.shape[-1] / 2 : 1;
  return problem;
}

}  // namespace tf_roiops::boxes
