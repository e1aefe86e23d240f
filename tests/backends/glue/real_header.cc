// Compiles only if our copy agrees with NVIDIA's header.
#include <cublas_v2.h>

#include <type_traits>

#include "cc/cuda/cublas_copy.h"

namespace ours = tf_roiops::cuda::cublas;

static_assert(ours::kPlain == CUBLAS_OP_N && ours::kTransposed == CUBLAS_OP_T);
static_assert(ours::kCompute32F == CUBLAS_COMPUTE_32F && ours::kCompute64F == CUBLAS_COMPUTE_64F);
static_assert(ours::kCompute32FFastTf32 == CUBLAS_COMPUTE_32F_FAST_TF32);
static_assert(ours::kDisallowReducedPrecisionReduction ==
              CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
static_assert(ours::kDefaultAlgorithm == CUBLAS_GEMM_DEFAULT);
static_assert(CUBLAS_STATUS_SUCCESS == 0);

// A type as the calling convention sees it.
template <class T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;
};
template <>
struct Plain<cublasHandle_t*> {
  using Type = void**;
};
template <>
struct Plain<cublasHandle_t> {
  using Type = void*;
};
template <>
struct Plain<cudaStream_t> {
  using Type = void*;
};
template <class Result, class... Arguments>
struct Plain<Result(Arguments...)> {
  using Type = typename Plain<Result>::Type(typename Plain<Arguments>::Type...);
};

template <class Ours, class Real>
constexpr bool kSame = std::is_same_v<typename Plain<Ours>::Type, typename Plain<Real>::Type>;

static_assert(kSame<ours::cublasCreate_v2, decltype(cublasCreate_v2)>);
static_assert(kSame<ours::cublasSetStream_v2, decltype(cublasSetStream_v2)>);
static_assert(kSame<ours::cublasSetMathMode, decltype(cublasSetMathMode)>);

// C++ also sees an inline overload, so this picks the exported one by its real types.
using RealGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                const void*, const void*, cudaDataType, int, long long, const void*,
                                cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                long long, int, cublasComputeType_t, cublasGemmAlgo_t);
RealGemm* const kRealGemm = cublasGemmStridedBatchedEx;
static_assert(kSame<ours::cublasGemmStridedBatchedEx, RealGemm>);
