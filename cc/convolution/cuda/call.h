// Deformable convolution on a GPU, for calls that have locations, inputs and outputs.
//
// Locations go in chunks. A chunk's columns lie as [location][group][tap][input], so that each
// group is one matrix of a batched product. A depthwise convolution's lie as
// [location][tap][group], so that neighbouring channels stay adjacent.
#pragma once

#include <numeric>

#include "cc/convolution/core/problem.h"
#include "cc/cuda/gemm.h"

namespace tf_roiops::convolution::cuda {

using namespace tf_roiops::cuda;

TF_ROIOPS_INLINE bool IsDepthwise(const ConvProblem& problem) {
  return problem.groups > 1 && problem.groups == problem.channels &&
         problem.out_channels <= int64_t{kThinColumns} * problem.groups;
}

struct ConvCall {
  const ConvProblem& problem;
  const Device& device;
  // The gradient of the output, in a backward pass.
  const void* grad;
  uintptr_t address_bits;

  // The channels that share both a sample and a group.
  int adjacent_channels() const {
    if (IsDepthwise(problem)) return problem.offset_group_channels();
    return std::gcd(problem.group_inputs(), problem.offset_group_channels());
  }
  int group_depth() const { return problem.taps() * problem.group_inputs(); }

  int64_t ChunkLocations(int64_t bytes_per_location) const {
    return Clamp<int64_t>(device.chunk_bytes / bytes_per_location, 1,
                          Min(problem.locations(), kMaxCount));
  }

  Matrices Columns(const void* data, bool transposed) const {
    const int length = static_cast<int>(problem.column_size());
    if (IsDepthwise(problem)) return {data, length, 1, transposed, problem.channels};
    return {data, length, group_depth(), transposed};
  }
  // For the filters, the output, and their gradients.
  Matrices ByOutput(const void* data, bool transposed) const {
    return {data, problem.out_channels, problem.group_outputs(), transposed};
  }
};

// Where a tap's channel lies in a location's column.
TF_ROIOPS_INLINE int ColumnPlace(const ConvProblem& problem, int tap, int channel) {
  if (problem.groups == 1 || IsDepthwise(problem)) return tap * problem.channels + channel;
  const int inputs = problem.group_inputs(), group = channel / inputs;
  return (group * (problem.taps() - 1) + tap) * inputs + channel;
}

void WriteColumns(const ConvCall& call, int64_t first_location, int64_t locations, void* columns);
void Convolve(const ConvCall& call, void* output);
void WriteFilterGradient(const ConvCall& call, void* gradient);
// Whichever of features, offsets and mask `results` holds.
void WriteInputGradients(const ConvCall& call, const Operands& results);

}  // namespace tf_roiops::convolution::cuda
