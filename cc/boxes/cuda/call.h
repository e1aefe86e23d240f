// The box ops on a GPU: the boxes' geometry, in device memory, and the passes that use it.
#pragma once

#include "cc/boxes/core/box.h"
#include "cc/cuda/device.h"

namespace tf_roiops::boxes::cuda {

using namespace tf_roiops::cuda;

struct Geometry {
  // A Box<P> for each row.
  const void* boxes;
  // For each good one, a Comb<P> for each row of bins and then for each column, without offsets.
  const void* combs;
};

Geometry ReadBoxes(const BoxProblem& problem, const Device& device);

struct BoxCall {
  BoxProblem problem;
  const Device& device;
  Geometry geometry;
  // The gradient of the output, in a backward pass.
  const void* grad;
  uintptr_t address_bits;
  // Whether a pixel of the maps holds its channels cell by cell. See repack.h.
  bool repacked = false;

  // The channels that are adjacent in both the maps and the output.
  int adjacent_channels() const {
    return problem.cell_count() > 1 && !repacked ? 1 : problem.class_channels();
  }
};

void Average(const BoxCall& call, void* output);
void BoxGradient(const BoxCall& call, void* gradient);
void OffsetGradient(const BoxCall& call, void* gradient);
// The features' gradient, with atomics or by threads that own its pixels.
void ScatterAverage(const BoxCall& call, const std::vector<Tensor>& gradients);
void GatherAverage(const BoxCall& call, const std::vector<Tensor>& gradients);

void Maximum(const BoxCall& call, void* output);
void MaximumTangent(const BoxCall& call, const void* tangent, void* output);
void ScatterMaximum(const BoxCall& call, const Tensor& gradient);
void GatherMaximum(const BoxCall& call, const Tensor& gradient);

}  // namespace tf_roiops::boxes::cuda
