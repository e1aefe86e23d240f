// A kernel is a struct whose operator()(thread) uses no shared memory and no barrier. So the same
// source, compiled as plain C++, runs on the host with its threads in any order. team.h has the
// one kind of kernel whose threads wait for each other.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#include "cc/cuda/device.h"
#include "cc/cuda/launch_failure.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define TF_ROIOPS_DEVICE __device__ __forceinline__
#define TF_ROIOPS_UNROLLED _Pragma("unroll")
#define TF_ROIOPS_NOT_UNROLLED _Pragma("unroll 1")
#else
#define TF_ROIOPS_DEVICE inline
#define TF_ROIOPS_UNROLLED
#define TF_ROIOPS_NOT_UNROLLED
#endif

namespace tf_roiops::cuda {

constexpr int kWarp = 32;

// The most registers that a kernel's threads may use. With 64, a multiprocessor can run half of its
// greatest number of threads. A kernel that would spill with so few declares its own kRegisters.
// Without any limit, ptxas would pick one itself, and spill to meet it.
template <class Kernel, class = void>
constexpr int kRegistersOf = 64;
template <class Kernel>
constexpr int kRegistersOf<Kernel, std::void_t<decltype(Kernel::kRegisters)>> = Kernel::kRegisters;

// Doubles take two registers each.
template <class P>
constexpr int RegistersFor(int with_floats) {
  return sizeof(P) == 8 ? 255 : with_floats;
}

#ifdef __CUDACC__
constexpr int kBlockThreads = 128, kMultiprocessorRegisters = 64 << 10;

// As a grid constant, a kernel's arrays can be indexed without a copy for each thread.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define TF_ROIOPS_GRID_CONSTANT __grid_constant__
#else
#define TF_ROIOPS_GRID_CONSTANT
#endif

template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads,
                                  kMultiprocessorRegisters / kBlockThreads / kRegistersOf<Kernel>)
    RunThreads(int64_t first, int64_t threads, const TF_ROIOPS_GRID_CONSTANT Kernel kernel) {
  const int64_t thread = first + int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (thread < threads) kernel(thread);
}

inline void CheckLaunch(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(ExplainLaunchFailure(error, {__CUDA_ARCH_LIST__}));
}

template <class Kernel>
void Launch(const Device& device, int64_t threads, Kernel kernel) {
  constexpr int64_t kMostThreads = int64_t{kBlockThreads} << 30;
  for (int64_t first = 0; first < threads; first += kMostThreads) {
    const dim3 blocks(CeilDiv(Min(threads - first, kMostThreads), kBlockThreads));
    void* arguments[] = {&first, &threads, &kernel};
    const cudaError_t error = cudaLaunchKernel(RunThreads<Kernel>, blocks, kBlockThreads, arguments,
                                               0, static_cast<cudaStream_t>(device.stream));
    CheckLaunch(error);
  }
}

TF_ROIOPS_DEVICE int LowestBit(uint32_t bits) { return __ffs(bits) - 1; }
#else
// Defined by the tests.
void LaunchOnHost(int64_t threads, const std::function<void(int64_t)>& kernel);

template <class Kernel>
void Launch(const Device&, int64_t threads, Kernel kernel) {
  LaunchOnHost(threads, std::cref(kernel));
}

inline int LowestBit(uint32_t bits) { return __builtin_ctz(bits); }
#endif

// Returns number % base, and divides `number` by `base`. Repeated calls split a thread's number
// into its coordinates, fastest first. It divides in 32 bits where it can, which is several times
// faster.
TF_ROIOPS_DEVICE int TakeDigit(int64_t& number, int base) {
  const int64_t rest = number >> 32 ? number / base : uint32_t(number) / uint32_t(base);
  const int digit = static_cast<int>(number - rest * base);
  number = rest;
  return digit;
}

template <class T>
struct Zero {
  T* data;
  TF_ROIOPS_DEVICE void operator()(int64_t thread) const { data[thread] = T{}; }
};

}  // namespace tf_roiops::cuda
