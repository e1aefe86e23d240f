#include "cc/convolution/cpu/simd/corners.h"

#include "cc/cpu/simd/lanes.h"

namespace tf_roiops::convolution::cpu {
namespace {

// A tap's inputs, made adjacent.
template <class P>
struct Gathered {
  alignas(64) P offset[2][kTilePitch], mask[kTilePitch];

  TF_ROIOPS_INLINE explicit Gathered(const TileTap<P>& tap) {
    const int64_t count = tap.sites->count, stride = tap.site_stride;
    const P *offsets = tap.offsets, *masks = tap.mask;
    // Sites are located in whole fours and whole vectors.
    for (int64_t i = count; i < count + Max(kLanes<P>, 4); i += kLanes<P>) {
      Store(offset[kY] + i, Vector<P>{});
      Store(offset[kX] + i, Vector<P>{});
      Store(mask + i, Vector<P>{});
    }
    for (int64_t i = 0; i < count; ++i) {
      offset[kY][i] = offsets[2 * i * stride];
      offset[kX][i] = offsets[2 * i * stride + 1];
      mask[i] = masks ? masks[i * stride] : 1;
    }
  }
};

// Unlike a Lerp's, its pixels may be off the map, where they read zeros.
template <class P>
struct VectorSample {
  using L = AllLanes<P>;
  typename L::Int low[2];
  // NaN where an offset is not finite.
  Vector<P> fraction[2], slope[2], mask;

  TF_ROIOPS_INLINE VectorSample(const TileTap<P>& tap, const Gathered<P>& given, int64_t i) {
    const Vector<P> dy = Load(given.offset[kY] + i), dx = Load(given.offset[kX] + i);
    const Vector<P> flaw = (dy - dy) + (dx - dx);
    mask = Load(given.mask + i);
    TF_ROIOPS_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const auto whole = LoadBits<typename L::Int>(tap.sites->start[axis] + i) + tap.shift[axis];
      const Vector<P> size = L::All(tap.size[axis]), away = L::All(-2);
      const Vector<P> lowest = L::All(tap.border == Border::kZeroPad ? -1 : 0);
      Vector<P> position =
          __builtin_convertvector(whole, Vector<P>) + (axis == kY ? dy : dx) + flaw;
      position = position >= lowest ? (position < size ? position : away) : away;
      mask = position == away ? flaw : mask;
      slope[axis] = 1 + flaw;
      if (tap.border == Border::kClampToEdge) {
        slope[axis] = position < size - 1 ? slope[axis] : flaw;
        position = position < size - 1 ? position : size - 1;
      }
      const Vector<P> floor = L::Floor(position);
      low[axis] = L::ToInt(floor);
      fraction[axis] = position - floor + flaw;
    }
  }

  TF_ROIOPS_INLINE Vector<P> Weight(int axis, int side) const {
    return side ? fraction[axis] : 1 - fraction[axis];
  }
};

template <class P>
void Locate(const TileTap<P>& given, const PixelPlaces& where, intptr_t* addresses, P* weights) {
  using Unsigned = uint64_t __attribute__((vector_size(kVectorBytes)));
  const TileTap<P> tap = given;
  const PixelPlaces places = where;
  const Gathered<P> gathered(tap);
  const int64_t count = RoundUp(tap.sites->count, 4);
  const uint64_t height = tap.size[kY], width = tap.size[kX];
  alignas(64) int32_t low[2][kTilePitch];
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    const VectorSample<P> sample(tap, gathered, i);
    StoreBits(low[kY] + i, sample.low[kY]);
    StoreBits(low[kX] + i, sample.low[kX]);
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      Store(weights + corner * kTilePitch + i,
            sample.mask * sample.Weight(kY, corner / 2) * sample.Weight(kX, corner % 2));
    }
  }
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const Longs y = LoadAsLongs(low[kY] + i), x = LoadAsLongs(low[kX] + i);
    const Longs row =
        WideProduct(y + 2, Longs{} + int64_t{tap.size[kX]}) - int64_t{2} * tap.size[kX];
    const Longs pixel = LoadBits<Longs>(tap.sites->first_pixel + i) + row + x;
    const Longs first = pixel * places.stride_bytes + places.first;
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      const Longs address = first + (corner / 2 * tap.size[kX] + corner % 2) * places.stride_bytes;
      const Longs safe = address > places.last_whole ? address + places.to_copy : address;
      const Longs none = Longs{} + places.elsewhere;
      StoreBits(addresses + corner * kTilePitch + i,
                Unsigned(y + corner / 2) < height ? (Unsigned(x + corner % 2) < width ? safe : none)
                                                  : none);
    }
  }
}

template <class P>
void Differentiate(const TileTap<P>& given, const P* dots, P* of_offsets, P* of_mask) {
  const TileTap<P> tap = given;
  Gathered<P> rows(tap);
  const int64_t count = tap.sites->count;
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    const VectorSample<P> sample(tap, rows, i);
    const auto dot = [&](int corner)
                         TF_ROIOPS_LAMBDA { return Load(dots + corner * kTilePitch + i); };
    const auto blend = [&](int axis, Vector<P> first, Vector<P> second) TF_ROIOPS_LAMBDA {
      return sample.Weight(axis, 0) * first + sample.Weight(axis, 1) * second;
    };
    const Vector<P> top = blend(kX, dot(0), dot(1)), bottom = blend(kX, dot(2), dot(3));
    Store(rows.offset[kY] + i, sample.mask * sample.slope[kY] * (bottom - top));
    Store(rows.offset[kX] + i,
          sample.mask * sample.slope[kX] * blend(kY, dot(1) - dot(0), dot(3) - dot(2)));
    Store(rows.mask + i, blend(kY, top, bottom));
  }
  for (int64_t i = 0; of_offsets && i < count; ++i) {
    of_offsets[2 * i * tap.site_stride] = rows.offset[kY][i];
    of_offsets[2 * i * tap.site_stride + 1] = rows.offset[kX][i];
  }
  for (int64_t i = 0; of_mask && i < count; ++i) of_mask[i * tap.site_stride] = rows.mask[i];
}

}  // namespace

template <class P>
template <InstructionSet>
CornerKernels<P> CornerKernels<P>::For(DType) {
  return {Locate<P>, Differentiate<P>};
}
TF_ROIOPS_INSTANTIATE(CornerKernels);

}  // namespace tf_roiops::convolution::cpu
