#include "cc/cpu/simd/convert.h"

#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::cpu {
namespace {

template <class From, class To>
void Convert(const From* from, const From* end, To* to, Runs runs, bool stream) {
  constexpr int kWidth = kLanes<To>;
  for (int64_t run = 0; run < runs.count; ++run) {
    const From* in = from + run * runs.from_stride;
    To* out = to + run * runs.to_stride;
    int64_t i = 0;
    if (stream) {
      for (; i + kWidth <= runs.length; i += kWidth) Stream(out + i, Load(in + i));
    }
    for (; i + kWidth <= runs.length; i += kWidth) Store(out + i, Load(in + i));
    if (i < runs.length) StoreFirst(out + i, LoadBefore(in + i, end), int(runs.length - i));
  }
}

}  // namespace

template <class P>
template <InstructionSet>
ConvertKernels<P> ConvertKernels<P>::For(DType dtype) {
  return WithElementType<P>(dtype, [](auto element) {
    using T = decltype(element);
    return ConvertKernels<P>{kLanes<P>,
                             [](Source from, P* to, Runs runs) {
                               Convert(static_cast<const T*>(from.data),
                                       static_cast<const T*>(from.end), to, runs, false);
                             },
                             [](const P* from, void* to, Runs runs, bool stream) {
                               if (!runs.count) return;
                               const P* end =
                                   from + (runs.count - 1) * runs.from_stride + runs.length;
                               Convert(from, end, static_cast<T*>(to), runs, stream);
                             }};
  });
}
TF_ROIOPS_INSTANTIATE(ConvertKernels);

}  // namespace tf_roiops::cpu
