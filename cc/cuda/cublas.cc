// cuBLAS is loaded on first use: linking it would stop the library loading where there is no CUDA.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <library_types.h>

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include "cc/cuda/gemm.h"

namespace tf_roiops::cuda {
namespace {

// From cublas_api.h, which a bare nvcc lacks. The same in cuBLAS 12 and 13.
using Handle = void*;
constexpr int kCompute32F = 68, kCompute64F = 70, kCompute32FFastTf32 = 77;
constexpr int kDisallowReducedPrecisionReduction = 16;
constexpr int kDefaultAlgorithm = -1;

void* OpenCublas() {
  // The copy that the process already uses comes first.
  for (const int mode : {RTLD_NOLOAD, 0}) {
    for (const char* name : {"libcublas.so.12", "libcublas.so.13"}) {
      if (void* library = dlopen(name, RTLD_NOW | mode)) return library;
    }
  }
  throw std::runtime_error(
      "deformable convolution on a GPU needs libcublas.so.12 or .13, and neither was found. "
      "pip install 'tensorflow[and-cuda]' brings one.");
}

void Check(int status, const char* call) {
  if (status) throw std::runtime_error(call + (" failed with status " + std::to_string(status)));
}

class Cublas {
 public:
  void Multiply(const Gemm& gemm, const Device& device) {
    const bool wide = gemm.input_type == DType::kFloat64;
    const float floats[] = {0, 1};
    const double doubles[] = {0, 1};
    const auto scalar = [&](int value) -> const void* {
      return wide ? static_cast<const void*>(doubles + value) : floats + value;
    };
    const int compute = wide                                                ? kCompute64F
                        : gemm.input_type == DType::kFloat32 && device.tf32 ? kCompute32FFastTf32
                                                                            : kCompute32F;
    // A handle must not be used by two threads at once.
    const std::lock_guard lock(mutex_);
    // cuBLAS is column-major, so it computes c's transpose from b and then a.
    Check(gemm_(HandleFor(device.stream), gemm.b.transposed, gemm.a.transposed, gemm.columns,
                gemm.rows, gemm.depth, scalar(1), gemm.b.data, TypeOf(gemm.input_type),
                gemm.b.row_stride, gemm.b.batch_stride, gemm.a.data, TypeOf(gemm.input_type),
                gemm.a.row_stride, gemm.a.batch_stride, scalar(gemm.accumulate),
                const_cast<void*>(gemm.c.data), TypeOf(gemm.output_type), gemm.c.row_stride,
                gemm.c.batch_stride, gemm.batch, compute, kDefaultAlgorithm),
          "cublasGemmStridedBatchedEx");
  }

 private:
  static cudaDataType TypeOf(DType dtype) {
    constexpr cudaDataType kTypes[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F};
    return kTypes[static_cast<int>(dtype)];
  }

  template <class Function>
  Function* Find(const char* name) const {
    void* symbol = dlsym(library_, name);
    if (!symbol) throw std::runtime_error(std::string("cuBLAS has no ") + name);
    return reinterpret_cast<Function*>(symbol);
  }

  // One for each stream, with a workspace of its own, which keeps results reproducible.
  Handle HandleFor(void* stream) {
    int device;
    Check(cudaGetDevice(&device), "cudaGetDevice");
    Handle& kept = handles_[{device, stream}];
    if (kept) return kept;
    Handle handle;
    Check(Find<int(Handle*)>("cublasCreate_v2")(&handle), "cublasCreate");
    Check(Find<int(Handle, void*)>("cublasSetStream_v2")(handle, stream), "cublasSetStream");
    Check(Find<int(Handle, int)>("cublasSetMathMode")(handle, kDisallowReducedPrecisionReduction),
          "cublasSetMathMode");
    return kept = handle;
  }

  using GemmFunction = int(Handle, int, int, int, int, int, const void*, const void*, cudaDataType,
                           int, long long, const void*, cudaDataType, int, long long, const void*,
                           void*, cudaDataType, int, long long, int, int, int);

  void* const library_ = OpenCublas();
  GemmFunction* const gemm_ = Find<GemmFunction>("cublasGemmStridedBatchedEx");
  std::mutex mutex_;
  std::map<std::pair<int, void*>, Handle> handles_;
};

}  // namespace

void Multiply(const Gemm& gemm, const Device& device) {
  // Never destroyed: the driver may be gone by the time the process exits.
  static Cublas* const cublas = new Cublas;
  cublas->Multiply(gemm, device);
}

}  // namespace tf_roiops::cuda
