#include "cc/masks/cpu/simd/rows.h"

#include "cc/cpu/simd/blocks.h"

namespace tf_roiops::masks::cpu {
namespace {

// Not fused, so that a value at the threshold falls on the same side on every processor.
template <class Real, class P>
TF_ROIOPS_INLINE Real Blended(const RowPair<P>& pair, Real upper, Real lower) {
  return upper * pair.weights[0] + lower * pair.weights[1];
}

template <class T, class P = PrecisionOf<T>>
void Blend(const RowPair<P>& given, void* values) {
  const RowPair<P> pair = given;
  for (int i = 0; i < pair.length; i += kLanes<T>) {
    StoreFirst(static_cast<T*>(values) + i,
               Blended(pair, Load(pair.rows[0] + i), Load(pair.rows[1] + i)), pair.length - i);
  }
}

// The compiler vectorises this, with the packing from floats to bytes that suits the processor.
template <class P>
void Compare(const RowPair<P>& given, float threshold, uint8_t* __restrict flags) {
  const RowPair<P> pair = given;
  for (int i = 0; i < pair.length; ++i) {
    flags[i] = static_cast<float>(Blended(pair, pair.rows[0][i], pair.rows[1][i])) >= threshold;
  }
}

}  // namespace

template <class P>
template <InstructionSet>
RowKernels<P> RowKernels<P>::For(DType dtype) {
  return WithElementType<P>(
      dtype, [](auto element) { return RowKernels<P>{Blend<decltype(element)>, Compare<P>}; });
}
TF_ROIOPS_INSTANTIATE(RowKernels);

}  // namespace tf_roiops::masks::cpu
