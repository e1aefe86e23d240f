// Products of matrices too thin for cuBLAS to do well.
#include "cc/cuda/gemm.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::cuda {
namespace {

// A thread owns one element of c.
template <class T>
struct ThinProductKernel {
  Gemm gemm;

  TF_ROIOPS_DEVICE void operator()(int64_t row) const {
    using P = PrecisionOf<T>;
    const int column = TakeDigit(row, gemm.columns), batch = TakeDigit(row, gemm.batch);
    P sum = 0;
    for (int k = 0; k < gemm.depth; ++k) {
      sum =
          std::fma(Widen(static_cast<const T*>(gemm.a.data)[gemm.a.Offset(batch, row, k)]),
                   Widen(static_cast<const T*>(gemm.b.data)[gemm.b.Offset(batch, k, column)]), sum);
    }
    void* c = const_cast<void*>(gemm.c.data);
    const int64_t place = gemm.c.Offset(batch, row, column);
    if (gemm.output_type == gemm.input_type) return Narrow(sum, static_cast<T*>(c)[place]);
    static_cast<P*>(c)[place] = sum;
  }
};

}  // namespace

void MultiplyGroups(const Gemm& gemm, const Device& device) {
  if (gemm.accumulate || int64_t{gemm.columns} * gemm.depth > 64) return Multiply(gemm, device);
  WithAccess(gemm.input_type, 1, 0, [&](auto access) {
    Launch(device, int64_t{gemm.batch} * gemm.rows * gemm.columns,
           ThinProductKernel<typename decltype(access)::T>{gemm});
  });
}

}  // namespace tf_roiops::cuda
