// A C interface over both back ends. tests/support/standalone/calls.py mirrors these structs.
#pragma once

#include <cstdint>

extern "C" {

enum RoiopsStatus : int32_t { kRoiopsOk, kRoiopsBadInput, kRoiopsFailed };

struct RoiopsTensor {
  char name[32];
  int32_t dtype;  // A tf_roiops::DType.
  int32_t rank;
  int64_t sizes[8];
  void* data;
};

struct RoiopsCall {
  char op[48];
  char attributes[512];
  char error[512];
  int32_t input_count, result_count;
  RoiopsTensor inputs[24], results[24];
};

// Describes the results. The caller then points each one's `data` at memory.
RoiopsStatus roiops_plan(RoiopsCall* call);

// Counts the threads that were started to help in `helpers`.
RoiopsStatus roiops_run_cpu(RoiopsCall* call, int32_t threads, int32_t* helpers);

// See cuda::Device. `allocate` may return null, and `chunk_bytes` may be 0 for the default.
RoiopsStatus roiops_run_cuda(RoiopsCall* call, void* stream, void* (*allocate)(int64_t bytes),
                             int32_t tf32, int32_t deterministic, int64_t chunk_bytes);
}
