// Launches teams of threads, for work whose length depends on the data.
//
// The kernel has an operator()(index, team), which all threads of a team run alike. It may read
// memory and branch on it, and writes only inside the team's steps. The threads wait for each other
// around each step. So on the host, one thread can run the team and launch its steps in turn.
#pragma once

#include <math.h>

#include "cc/cuda/launch.h"

namespace tf_roiops::cuda {

// Ordered by its value, and then by its rank.
struct Ranked {
  double value;
  int rank;

  TF_ROIOPS_INLINE Ranked Or(Ranked other) const {
    return other.value < value || (other.value == value && other.rank < rank) ? other : *this;
  }
};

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

  // As Each, for a step that returns a Ranked. Gives every thread the least, or infinity if there
  // are no items.
  template <class Step>
  TF_ROIOPS_DEVICE Ranked Least(int items, const Step& step) const {
    Ranked least{INFINITY, INT32_MAX};
#ifdef __CUDACC__
    __shared__ Ranked of_warps[kWarp];
    const auto of_warp = [](Ranked own) {
      TF_ROIOPS_UNROLLED
      for (int distance = kWarp / 2; distance; distance /= 2) {
        own = own.Or(
            {__shfl_xor_sync(~0u, own.value, distance), __shfl_xor_sync(~0u, own.rank, distance)});
      }
      return own;
    };
    __syncthreads();
    for (int item = threadIdx.x; item < items; item += blockDim.x) least = least.Or(step(item));
    least = of_warp(least);
    const unsigned lane = threadIdx.x % kWarp;
    if (!lane) of_warps[threadIdx.x / kWarp] = least;
    __syncthreads();
    return of_warp(lane < blockDim.x / kWarp ? of_warps[lane] : least);
#else
    Each(items, [&](int64_t item) { least = least.Or(step(item)); });
    return least;
#endif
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
// A team is one block, at most as large as the kernel's registers allow.
template <class Kernel>
constexpr int kTeamThreads = kMultiprocessorRegisters / ((kRegistersOf<Kernel> + 63) / 64 * 64);

template <class Kernel>
__global__ void __launch_bounds__(kTeamThreads<Kernel>, 1)
    RunTeams(const TF_ROIOPS_GRID_CONSTANT Kernel kernel) {
  kernel(int64_t{blockIdx.x}, Team{});
}
#endif

// There may be up to 2^31 - 1 teams. More than `useful` threads in each would have nothing to do.
template <class Kernel>
void LaunchTeams([[maybe_unused]] const Device& device, int64_t teams, Kernel kernel,
                 [[maybe_unused]] int useful = INT32_MAX) {
#ifdef __CUDACC__
  void* arguments[] = {&kernel};
  if (!teams) return;
  const dim3 threads(RoundUp(Clamp(useful, 1, kTeamThreads<Kernel>), kWarp));
  CheckLaunch(cudaLaunchKernel(RunTeams<Kernel>, dim3(teams), threads, arguments, 0,
                               static_cast<cudaStream_t>(device.stream)));
#else
  LaunchOnHost(teams, [&](int64_t index) { kernel(index, Team{}); });
#endif
}

}  // namespace tf_roiops::cuda
