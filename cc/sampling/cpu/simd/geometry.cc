#include "cc/sampling/cpu/simd/geometry.h"

#include "cc/cpu/simd/lanes.h"
#include "cc/cpu/simd/reduce.h"
#include "cc/cpu/simd/shuffle.h"
#include "cc/sampling/cpu/simd/stencil_kinds.h"

namespace tf_roiops::sampling::cpu {
namespace {

// The parts of a chunk's scratch.
template <class P>
struct Arrays {
  P *coordinates, *origins, *weights, *interleaved;

  Arrays(const Pattern<P>& pattern, const Chunk<P>& chunk)
      : coordinates(chunk.scratch),
        origins(coordinates + 3 * pattern.pitch),
        weights(origins + 2 * pattern.pitch),
        interleaved(weights + pattern.pitch) {}
};

// Lays `rows` runs end to end. May write a vector past the last.
template <class P>
TF_ROIOPS_INLINE void Collect(const P* from, const P* end, int rows, int length, int64_t stride,
                              P* to) {
  for (int row = 0; row < rows; ++row) {
    for (int i = 0; i < length; i += kLanes<P>) {
      Store(to + row * length + i, LoadBefore(from + row * stride + i, end));
    }
  }
}

template <class P>
TF_ROIOPS_INLINE void Distribute(const P* from, int rows, int length, int64_t stride, P* to) {
  for (int row = 0; row < rows; ++row) {
    for (int i = 0; i < length; i += kLanes<P>) {
      StoreFirst(to + row * stride + i, Load(from + row * length + i), length - i);
    }
  }
}

// Moves each sample's origin with its site, a row of sites at a time.
template <class P>
void FollowSites(const Pattern<P>& pattern, const Chunk<P>& chunk, P* origins) {
  using Int = typename AllLanes<P>::Int;
  int64_t row = chunk.first_site / pattern.sites_per_row;
  // The column that the chunk's first site would have in this row.
  int64_t column = chunk.first_site - row * pattern.sites_per_row;
  for (int site = 0; site < chunk.sites; ++row, column -= pattern.sites_per_row) {
    const int end = Min<int64_t>(pattern.sites_per_row - column, chunk.sites);
    for (int axis = 0; axis < 2; ++axis) {
      const P start = row * pattern.row_step[axis], step = pattern.column_step[axis];
      for (int i = site * pattern.points; i < end * pattern.points; i += kLanes<P>) {
        const Vector<P> columns =
            __builtin_convertvector(LoadBits<Int>(pattern.site + i) + int(column), Vector<P>);
        Store(origins + axis * pattern.pitch + i,
              Load(pattern.origin[axis] + i) + (start + columns * step));
      }
    }
    site = end;
  }
}

template <class S, class P>
TF_ROIOPS_INLINE S StencilAt(const Pattern<P>& pattern, const Arrays<P>& arrays, int64_t i) {
  S stencil;
  TF_ROIOPS_UNROLL
  for (int axis = 0; axis < S::kAxes; ++axis) {
    const P* origin = S::kAxes == 2 && pattern.sites_per_row ? arrays.origins + axis * pattern.pitch
                                                             : pattern.origin[axis];
    stencil.axis[axis].Locate(
        pattern.rule,
        {Load(pattern.shift[axis] + i), Load(pattern.scale[axis] + i), Load(origin + i),
         Load(pattern.size[axis] + i), LoadBits<typename S::Int>(pattern.stride[axis] + i)},
        Load(arrays.coordinates + axis * pattern.pitch + i));
  }
  return stencil;
}

// The commonest rule gets a copy that has no branches.
template <class S, bool kPlain, class P>
void LocateWith(Pattern<P> pattern, const Chunk<P>& chunk, int32_t* pixels, P* weights) {
  if (kPlain) pattern.rule = {Interpolation::kLinear, Border::kZeros, false};
  const Arrays<P> arrays(pattern, chunk);
  const int count = chunk.sites * pattern.points;
  const int64_t pitch = pattern.pitch;
  const P *positions = chunk.positions, *end = chunk.positions_end;
  if (pattern.site_stride != pattern.points) {
    Collect(positions, chunk.positions_end, chunk.sites, S::kAxes * pattern.points,
            S::kAxes * pattern.site_stride, arrays.interleaved);
    positions = arrays.interleaved;
    end = positions + S::kAxes * pitch;
  }
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    Vector<P> coordinates[S::kAxes];
    LoadTuples<S::kAxes>(positions + i * S::kAxes, end, coordinates);
    TF_ROIOPS_UNROLL
    for (int axis = 0; axis < S::kAxes; ++axis)
      Store(arrays.coordinates + axis * pitch + i, coordinates[axis]);
  }
  const bool weighed = chunk.weights;
  if (weighed) {
    Collect(chunk.weights, chunk.weights_end, chunk.sites, pattern.points, pattern.site_stride,
            arrays.weights);
  }
  if (pattern.sites_per_row) FollowSites(pattern, chunk, arrays.origins);
  Upcoming upcoming[] = {chunk.upcoming[0], chunk.upcoming[1], chunk.upcoming[2]};
  const uint32_t steps = CeilDiv(count, kLanes<P>);
  for (Upcoming& part : upcoming) part.runs = (uint32_t(part.runs) + steps - 1) / steps;
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    TF_ROIOPS_UNROLL
    for (Upcoming& part : upcoming) {
      for (int64_t run = 0; run < part.runs; ++run, part.address += part.stride) {
        int64_t byte = 0;
        do {
          __builtin_prefetch(reinterpret_cast<const void*>(part.address + byte), 0, 2);
        } while ((byte += 64) < part.run_bytes);
      }
    }
    const S stencil = StencilAt<S>(pattern, arrays, i);
    const auto first_pixel = LoadBits<typename S::Int>(pattern.first_pixel + i);
    const Vector<P> factor = weighed ? Load(arrays.weights + i) : Broadcast(P(1));
    TF_ROIOPS_UNROLL
    for (int corner = 0; corner < S::kCorners; ++corner) {
      StoreBits(pixels + corner * pitch + i, stencil.Pixel(corner, first_pixel));
      Store(weights + corner * pitch + i, stencil.Weight(corner) * factor);
    }
  }
}

template <class S, class P>
void DifferentiateWith(const Pattern<P> pattern, const Chunk<P>& chunk, const P* dots,
                       P* of_positions, P* of_weights) {
  const Arrays<P> arrays(pattern, chunk);
  const int count = chunk.sites * pattern.points;
  const int64_t pitch = pattern.pitch;
  const bool adjacent = pattern.site_stride == pattern.points;
  P* tuples = of_positions && adjacent ? of_positions : arrays.interleaved;
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    const S stencil = StencilAt<S>(pattern, arrays, i);
    Vector<P> slopes[S::kAxes];
    const Vector<P> factor = chunk.weights ? Load(arrays.weights + i) : Broadcast(P(1));
    TF_ROIOPS_UNROLL
    for (int by = -1; by < S::kAxes; ++by) {
      if (by < 0 && !of_weights) continue;
      Vector<P> sum{};
      TF_ROIOPS_UNROLL
      for (int corner = 0; corner < S::kCorners; ++corner) {
        sum = MulAdd(stencil.Weight(corner, by), Load(dots + corner * pitch + i), sum);
      }
      if (by < 0) Store(arrays.weights + i, sum);
      if (by >= 0) slopes[by] = sum * factor;
    }
    StoreTuples<S::kAxes>(tuples + i * S::kAxes, slopes, count - i);
  }
  if (of_weights) {
    Distribute(arrays.weights, chunk.sites, pattern.points, pattern.site_stride, of_weights);
  }
  if (!of_positions || adjacent) return;
  Distribute(arrays.interleaved, chunk.sites, S::kAxes * pattern.points,
             S::kAxes * pattern.site_stride, of_positions);
}

template <class P>
void Locate(const Pattern<P>& pattern, const Chunk<P>& chunk, int32_t* pixels, P* weights) {
  WithStencil<P>(pattern.rule, pattern.axes, [&](auto kind) TF_ROIOPS_LAMBDA {
    using S = typename decltype(kind)::Type;
    if (pattern.rule.border != Border::kZeros)
      return LocateWith<S, false>(pattern, chunk, pixels, weights);
    LocateWith<S, S::kTaps == 2>(pattern, chunk, pixels, weights);
  });
}

template <class P>
void Differentiate(const Pattern<P>& pattern, const Chunk<P>& chunk, const P* dots, P* of_positions,
                   P* of_weights) {
  WithStencil<P>(pattern.rule, pattern.axes, [&](auto kind) TF_ROIOPS_LAMBDA {
    DifferentiateWith<typename decltype(kind)::Type>(pattern, chunk, dots, of_positions,
                                                     of_weights);
  });
}

Span Reach(const int32_t* pixels, int pitch, int corners, int count, bool* same) {
  uint32_t least = ~0u;
  int32_t most = -1, differences = 0;
  for (int corner = 0; corner < corners; ++corner, pixels += pitch) {
    for (int i = 0; i < count; ++i) {
      least = Min(least, uint32_t(pixels[i]));
      most = Max(most, pixels[i]);
      differences |= pixels[i] ^ pixels[0];
    }
  }
  *same = !differences;
  return most < 0 ? Span{0, 0} : Span{int(least), most + 1};
}

int Select(const int32_t* pixels, int pitch, int corners, int count, Span band, int* samples) {
  int found = 0;
  for (int first = 0; first < count; first += kLanes<float>) {
    Ints inside{};
    for (int corner = 0; corner < corners; ++corner) {
      const Words places = LoadBits<Words>(pixels + corner * pitch + first) - uint32_t(band.begin);
      inside |= places < uint32_t(band.size());
    }
    uint32_t bits = NegativeLanes(inside) & ((1u << Min(count - first, kLanes<float>)) - 1);
    for (; bits; bits &= bits - 1) samples[found++] = first + __builtin_ctz(bits);
  }
  return found;
}

}  // namespace

template <class P>
template <InstructionSet>
GeometryKernels<P> GeometryKernels<P>::For(DType) {
  return {Locate<P>, Differentiate<P>, Reach, Select};
}
TF_ROIOPS_INSTANTIATE(GeometryKernels);

}  // namespace tf_roiops::sampling::cpu
