// In a file of its own, as CUB is slow to compile and the host has a stand-in for it.

// Keeps these kernels apart from those of TensorFlow's own copy of CUB.
#define THRUST_CUB_WRAPPED_NAMESPACE tf_roiops_cccl
#define CCCL_DISABLE_NVTX
#define NVTX_DISABLE
#include <cub/device/device_radix_sort.cuh>

#include "cc/cuda/launch.h"
#include "cc/cuda/sort.h"

namespace tf_roiops::cuda {
namespace {

void Sort(void* workspace, size_t& bytes, Pairs from, Pairs to, int count, int key_bits,
          void* stream) {
  CheckLaunch(tf_roiops_cccl::cub::DeviceRadixSort::SortPairs(
      workspace, bytes, from.keys, to.keys, from.values, to.values, count, 0, key_bits,
      static_cast<cudaStream_t>(stream)));
}

}  // namespace

int64_t SortWorkspaceBytes(int count) {
  size_t bytes = 0;
  Sort(nullptr, bytes, {}, {}, count, 32, nullptr);
  return bytes;
}

void SortPairs(const Device& device, Pairs from, Pairs to, int count, int key_bits, void* workspace,
               int64_t workspace_bytes) {
  size_t bytes = workspace_bytes;
  Sort(workspace, bytes, from, to, count, key_bits, device.stream);
}

}  // namespace tf_roiops::cuda
