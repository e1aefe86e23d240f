// Launches teams of threads, for work whose length depends on the data.
//
// The kernel has an operator()(index, team), which all threads of a team run alike. It may read
// memory and branch on it, and writes only inside team.Each. The threads wait for each other around
// each such step. So on the host, one thread can run the team and launch its steps in turn.
#pragma once

#include "cc/cuda/launch.h"

namespace tf_roiops::cuda {

struct Team {
  // Calls step(item) for every item below `items`, in any order.
  template <class Step>
  TF_ROIOPS_DEVICE void Each(int64_t items, const Step& step) const {
#ifdef __CUDACC__
    __syncthreads();
    TF_ROIOPS_NOT_UNROLLED
    for (int64_t item = threadIdx.x; item < items; item += blockDim.x) step(item);
    __syncthreads();
#else
    LaunchOnHost(items, std::cref(step));
#endif
  }

  template <class Step>
  TF_ROIOPS_DEVICE void Once(const Step& step) const {
    Each(1, [&](int64_t) { step(); });
  }
};

// Returns the counter's earlier value.
TF_ROIOPS_DEVICE int AddToCounter(int* counter, int amount) {
#ifdef __CUDACC__
  return atomicAdd(counter, amount);
#else
  return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
#endif
}

#ifdef __CUDACC__
// A team is one block, as large as the kernel's registers allow.
template <class Kernel>
constexpr int kTeamThreads = kMultiprocessorRegisters / ((kRegistersOf<Kernel> + 63) / 64 * 64);

template <class Kernel>
__global__ void __launch_bounds__(kTeamThreads<Kernel>, 1)
    RunTeams(const TF_ROIOPS_GRID_CONSTANT Kernel kernel) {
  kernel(int64_t{blockIdx.x}, Team{});
}
#endif

// There may be up to 2^31 - 1 teams.
template <class Kernel>
void LaunchTeams([[maybe_unused]] const Device& device, int64_t teams, Kernel kernel) {
#ifdef __CUDACC__
  void* arguments[] = {&kernel};
  if (!teams) return;
  CheckLaunch(cudaLaunchKernel(RunTeams<Kernel>, dim3(teams), dim3(kTeamThreads<Kernel>), arguments,
                               0, static_cast<cudaStream_t>(device.stream)));
#else
  LaunchOnHost(teams, [&](int64_t index) { kernel(index, Team{}); });
#endif
}

}  // namespace tf_roiops::cuda
