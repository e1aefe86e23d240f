// The box ops on a GPU: the boxes, read into device memory, and the passes that use them.
#pragma once

#include "cc/boxes/core/box.h"
#include "cc/cuda/device.h"

namespace tf_roiops::boxes::cuda {

using namespace tf_roiops::cuda;

struct BoxCall {
  const BoxProblem& problem;
  const Device& device;
  // Box<P> for each row.
  const void* boxes;
  // The gradient of the output, in a backward pass.
  const void* grad;
  uintptr_t address_bits;

  // The channels that are adjacent in both the features and the output.
  int adjacent_channels() const { return problem.cell_count() > 1 ? 1 : problem.class_channels(); }
};

const void* ReadBoxes(const BoxProblem& problem, const Device& device);

void Average(const BoxCall& call, void* output);
void AverageGradient(const BoxCall& call, const std::vector<Tensor>& gradients);
void OffsetGradient(const BoxCall& call, void* gradient);

void Maximum(const BoxCall& call, void* output);
void MaximumGradient(const BoxCall& call, void* gradient);

}  // namespace tf_roiops::boxes::cuda
