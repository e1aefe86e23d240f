#include "cc/core/span.h"
#include "cc/cuda/sorted_scatter.h"

namespace tf_roiops::cuda {
namespace {

struct FindStartsKernel {
  const uint32_t* keys;
  int count;
  int* starts;

  TF_ROIOPS_DEVICE void operator()(int64_t row) const {
    starts[row] = FirstWhere({0, count}, [&](int at) { return keys[at] >= row; });
  }
};

Pairs NewPairs(const Device& device, int count) {
  return {device.Scratch<uint32_t>(count), device.Scratch<uint32_t>(count)};
}

}  // namespace

SortedScatter::SortedScatter(const Device& device, int most_terms, int64_t most_rows, int width,
                             DType dtype)
    : device_(device),
      width_(width),
      unsorted_(NewPairs(device, most_terms)),
      sorted_(NewPairs(device, most_terms)),
      starts_(device.Scratch<int>(most_rows + 1)),
      partials_(
          device.Scratch<char>(most_terms / kScatterBlock * SizeOf(PrecisionFor(dtype)) * width)),
      workspace_bytes_(SortWorkspaceBytes(most_terms)),
      workspace_(device.Scratch<char>(workspace_bytes_)) {}

void SortedScatter::Sort(int count, int64_t rows) const {
  int key_bits = 1;
  while (rows >> key_bits) ++key_bits;
  SortPairs(device_, unsorted_, sorted_, count, key_bits, workspace_, workspace_bytes_);
  Launch(device_, rows + 1, FindStartsKernel{sorted_.keys, count, starts_});
}

}  // namespace tf_roiops::cuda
