// Says why a launch failed, and what to do.
#pragma once

#include <initializer_list>
#include <string>

namespace tf_roiops::cuda {

// `error` is a cudaError_t. `built` lists the architectures as nvcc does: 860 is sm_86.
std::string ExplainLaunchFailure(int error, std::initializer_list<int> built);

}  // namespace tf_roiops::cuda
