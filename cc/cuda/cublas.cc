// cuBLAS is loaded on first use: linking it would stop the library loading where there is no CUDA.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include "cc/cuda/cublas_copy.h"
#include "cc/cuda/gemm.h"

#define TF_ROIOPS_FIND(function) Find<function>(#function)

namespace tf_roiops::cuda {
namespace {

using namespace cublas;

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
    const auto way = [](const Matrices& matrices) {
      return matrices.transposed ? kTransposed : kPlain;
    };
    StreamHandle& own = HandleOf(device.stream);
    const std::lock_guard lock(own.mutex);
    if (!own.handle) own.handle = NewHandle(device.stream);
    // cuBLAS is column-major, so it computes c's transpose from b and then a.
    Check(
        gemm_(own.handle, way(gemm.b), way(gemm.a), gemm.columns, gemm.rows, gemm.depth, scalar(1),
              gemm.b.data, TypeOf(gemm.input_type), gemm.b.row_stride, gemm.b.batch_stride,
              gemm.a.data, TypeOf(gemm.input_type), gemm.a.row_stride, gemm.a.batch_stride,
              scalar(gemm.accumulate), const_cast<void*>(gemm.c.data), TypeOf(gemm.output_type),
              gemm.c.row_stride, gemm.c.batch_stride, gemm.batch, compute, kDefaultAlgorithm),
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

  // Each stream has a handle, with a workspace of its own, which keeps results reproducible. A
  // handle must not be used by two threads at once.
  struct StreamHandle {
    std::mutex mutex;
    Handle handle = nullptr;
  };

  StreamHandle& HandleOf(void* stream) {
    int device;
    Check(cudaGetDevice(&device), "cudaGetDevice");
    const std::lock_guard lock(handles_mutex_);
    return handles_[{device, stream}];
  }

  Handle NewHandle(void* stream) const {
    Handle handle;
    Check(TF_ROIOPS_FIND(cublasCreate_v2)(&handle), "cublasCreate");
    Check(TF_ROIOPS_FIND(cublasSetStream_v2)(handle, stream), "cublasSetStream");
    Check(TF_ROIOPS_FIND(cublasSetMathMode)(handle, kDisallowReducedPrecisionReduction),
          "cublasSetMathMode");
    return handle;
  }

  void* const library_ = OpenCublas();
  cublasGemmStridedBatchedEx* const gemm_ = TF_ROIOPS_FIND(cublasGemmStridedBatchedEx);
  // Held only to look a handle up, so streams never wait for each other's products.
  std::mutex handles_mutex_;
  std::map<std::pair<int, void*>, StreamHandle> handles_;
};

}  // namespace

void Multiply(const Gemm& gemm, const Device& device) {
  // Never destroyed: the driver may be gone by the time the process exits.
  static Cublas* const cublas = new Cublas;
  cublas->Multiply(gemm, device);
}

}  // namespace tf_roiops::cuda
