// The parts of cublas_api.h that we use, since an nvcc without the whole toolkit lacks that header.
// They are the same in cuBLAS 12 and 13, and a test compares them with the real header. Enums are
// ints here, and handles are void*.
#pragma once

#include <library_types.h>

namespace tf_roiops::cuda::cublas {

using Handle = void*;

constexpr int kPlain = 0, kTransposed = 1;
constexpr int kCompute32F = 68, kCompute64F = 70, kCompute32FFastTf32 = 77;
constexpr int kDisallowReducedPrecisionReduction = 16;
constexpr int kDefaultAlgorithm = -1;

using cublasCreate_v2 = int(Handle*);
using cublasSetStream_v2 = int(Handle, void* stream);
using cublasSetMathMode = int(Handle, int mode);
using cublasGemmStridedBatchedEx = int(Handle, int, int, int, int, int, const void*, const void*,
                                       cudaDataType, int, long long, const void*, cudaDataType, int,
                                       long long, const void*, void*, cudaDataType, int, long long,
                                       int, int, int);

}  // namespace tf_roiops::cuda::cublas
