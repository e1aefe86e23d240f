// A stable sort of pairs by their keys, on the device's stream.
#pragma once

#include "cc/cuda/device.h"

namespace tf_roiops::cuda {

struct Pairs {
  uint32_t *keys, *values;
};

// The bytes of workspace that sorting up to `count` pairs takes.
int64_t SortWorkspaceBytes(int count);

// Looks only at the lowest `key_bits`.
void SortPairs(const Device& device, Pairs from, Pairs to, int count, int key_bits, void* workspace,
               int64_t workspace_bytes);

}  // namespace tf_roiops::cuda
