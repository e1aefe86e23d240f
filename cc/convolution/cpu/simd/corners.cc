#include "cc/convolution/cpu/simd/corners.h"

#include "cc/convolution/core/sample.h"
#include "cc/cpu/simd/lanes.h"
#include "cc/cpu/simd/load_store.h"

namespace tf_roiops::convolution::cpu {
namespace {

template <class P>
TF_ROIOPS_INLINE TapSample<AllLanes<P>> SamplesFrom(const TileTap<P>& tap, int64_t location) {
  using Int = typename AllLanes<P>::Int;
  const Int unmoved[] = {LoadBits<Int>(tap.locations->start[kY] + location) + tap.shift[kY],
                         LoadBits<Int>(tap.locations->start[kX] + location) + tap.shift[kX]};
  const Vector<P> offset[] = {Load(tap.offsets + location),
                              Load(tap.offsets + kTilePitch + location)};
  return {tap.border, tap.size, unmoved, offset,
          tap.mask ? Load(tap.mask + location) : Broadcast(P(1))};
}

template <class P>
void Locate(const TileTap<P>& given, const PixelPlaces& where, intptr_t* addresses, P* weights) {
  const TileTap<P> tap = given;
  const PixelPlaces places = where;
  const int64_t count = RoundUp(tap.locations->count, 4);
  alignas(64) int32_t rows[2][kTilePitch], columns[2][kTilePitch];
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    const auto samples = SamplesFrom(tap, i);
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      StoreBits(rows[corner / 2] + i, samples.Row(corner));
      StoreBits(columns[corner % 2] + i, samples.Column(corner));
      Store(weights + corner * kTilePitch + i, samples.Weight(corner));
    }
  }
  const int64_t row_bytes = tap.size[kX] * places.stride_bytes;
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const Longs y[] = {LoadAsLongs(rows[0] + i), LoadAsLongs(rows[1] + i)};
    const Longs x[] = {LoadAsLongs(columns[0] + i), LoadAsLongs(columns[1] + i)};
    // Works out the address of the bottom right corner, and steps back from it to the others. If
    // its row or column is off the map, that is taken as one past the top or left corner's.
    const Longs bottom = y[1] < 0 ? y[0] + 1 : y[1], right = x[1] < 0 ? x[0] + 1 : x[1];
    const Longs pixel = LoadBits<Longs>(tap.locations->first_pixel + i) +
                        WideProduct(bottom, Longs{} + int64_t{tap.size[kX]}) + right;
    const Longs last = pixel * places.stride_bytes + places.first;
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      const Longs address =
          last - ((1 - corner / 2) * row_bytes + (1 - corner % 2) * places.stride_bytes);
      const Longs safe = address > places.last_whole ? address + places.to_copy : address;
      StoreBits(addresses + corner * kTilePitch + i,
                (y[corner / 2] | x[corner % 2]) < 0 ? Longs{} + places.missing_row : safe);
    }
  }
}

template <class P>
void Differentiate(const TileTap<P>& given, const P* dots, P* offset_grad, P* mask_grad) {
  const TileTap<P> tap = given;
  for (int64_t i = 0, count = tap.locations->count; i < count; i += kLanes<P>) {
    const auto samples = SamplesFrom(tap, i);
    Vector<P> corners[4];
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < 4; ++corner)
      corners[corner] = Load(dots + corner * kTilePitch + i);
    Store(offset_grad + i, samples.OffsetGradient(kY, corners));
    Store(offset_grad + kTilePitch + i, samples.OffsetGradient(kX, corners));
    Store(mask_grad + i, samples.MaskGradient(corners));
  }
}

}  // namespace

template <class P>
template <InstructionSet>
CornerKernels<P> CornerKernels<P>::For(DType) {
  return {Locate<P>, Differentiate<P>};
}
TF_ROIOPS_INSTANTIATE(CornerKernels);

}  // namespace tf_roiops::convolution::cpu
