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

// Copies `rows` runs that lie `stride` apart so that they are adjacent. May write up to a vector
// past the last.
template <class P>
TF_ROIOPS_INLINE void Collect(const P* from, const P* end, int rows, int length, int64_t stride,
                              P* to) {
  for (int row = 0; row < rows; ++row) {
    for (int i = 0; i < length; i += kLanes<P>) {
      Store(to + row * length + i, LoadBefore(from + row * stride + i, end));
    }
  }
}

// The reverse of Collect.
template <class P>
TF_ROIOPS_INLINE void Distribute(const P* from, int rows, int length, int64_t stride, P* to) {
  for (int row = 0; row < rows; ++row) {
    for (int i = 0; i < length; i += kLanes<P>) {
      StoreFirst(to + row * stride + i, Load(from + row * length + i), length - i);
    }
  }
}

// For positions that are offsets: adds the place of each sample's output pixel to its origin.
template <class P>
void MoveOrigins(const Pattern<P>& pattern, const Chunk<P>& chunk, P* origins) {
  using Int = typename AllLanes<P>::Int;
  int64_t row = chunk.first_query / pattern.queries_per_row;
  // The column that the chunk's first query would have in this row.
  int64_t column = chunk.first_query - row * pattern.queries_per_row;
  for (int query = 0; query < chunk.queries; ++row, column -= pattern.queries_per_row) {
    const int end = Min<int64_t>(pattern.queries_per_row - column, chunk.queries);
    for (int axis = 0; axis < 2; ++axis) {
      const P start = row * pattern.row_step[axis], step = pattern.column_step[axis];
      for (int i = query * pattern.points; i < end * pattern.points; i += kLanes<P>) {
        const Vector<P> columns =
            __builtin_convertvector(LoadBits<Int>(pattern.query + i) + int(column), Vector<P>);
        Store(origins + axis * pattern.pitch + i,
              Load(pattern.origin[axis] + i) + (start + columns * step));
      }
    }
    query = end;
  }
}

template <class S, class P>
TF_ROIOPS_INLINE S StencilAt(const Pattern<P>& pattern, const Arrays<P>& arrays, int64_t i) {
  S stencil;
  TF_ROIOPS_UNROLL
  for (int axis = 0; axis < S::kAxes; ++axis) {
    const P* origin = S::kAxes == 2 && pattern.queries_per_row
                          ? arrays.origins + axis * pattern.pitch
                          : pattern.origin[axis];
    stencil.axis[axis].Locate(
        pattern.rule,
        {Load(pattern.shift[axis] + i), Load(pattern.scale[axis] + i), Load(origin + i),
         Load(pattern.size[axis] + i), LoadBits<typename S::Int>(pattern.stride[axis] + i)},
        Load(arrays.coordinates + axis * pattern.pitch + i));
  }
  return stencil;
}

// kPlain: the rule is bilinear with zeros around the map. That is the commonest, and fixing it here
// removes the tests of the rule from the loop.
template <class S, bool kPlain, class P>
void LocateWith(Pattern<P> pattern, const Chunk<P>& chunk, int32_t* pixels, P* weights) {
  if (kPlain) pattern.rule = {Interpolation::kLinear, Border::kZeros, false};
  const Arrays<P> arrays(pattern, chunk);
  const int count = chunk.queries * pattern.points;
  const int64_t pitch = pattern.pitch;
  const P *positions = chunk.positions, *end = chunk.positions_end;
  // Gathers this group's positions, and then splits them into one array for each coordinate.
  if (pattern.query_stride != pattern.points) {
    Collect(positions, chunk.positions_end, chunk.queries, S::kAxes * pattern.points,
            S::kAxes * pattern.query_stride, arrays.interleaved);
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
    Collect(chunk.weights, chunk.weights_end, chunk.queries, pattern.points, pattern.query_stride,
            arrays.weights);
  }
  if (pattern.queries_per_row) MoveOrigins(pattern, chunk, arrays.origins);
  // The prefetches are shared evenly among the steps of the loop below.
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

// A sample is `factor` times the sum of its corners' weights times their pixels. So the gradient of
// a coordinate is `factor` times the sum of the corners' slopes times their dots, and the gradient
// of `factor` is the sum of their weights times their dots. The second is the step with by = -1.
template <class S, class P>
void DifferentiateWith(const Pattern<P> pattern, const Chunk<P>& chunk, const P* dots,
                       P* position_grad, P* weight_grad) {
  const Arrays<P> arrays(pattern, chunk);
  const int count = chunk.queries * pattern.points;
  const int64_t pitch = pattern.pitch;
  const bool adjacent = pattern.query_stride == pattern.points;
  P* tuples = position_grad && adjacent ? position_grad : arrays.interleaved;
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    const S stencil = StencilAt<S>(pattern, arrays, i);
    Vector<P> slopes[S::kAxes];
    const Vector<P> factor = chunk.weights ? Load(arrays.weights + i) : Broadcast(P(1));
    TF_ROIOPS_UNROLL
    for (int by = -1; by < S::kAxes; ++by) {
      if (by < 0 && !weight_grad) continue;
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
  if (weight_grad) {
    Distribute(arrays.weights, chunk.queries, pattern.points, pattern.query_stride, weight_grad);
  }
  if (!position_grad || adjacent) return;
  Distribute(arrays.interleaved, chunk.queries, S::kAxes * pattern.points,
             S::kAxes * pattern.query_stride, position_grad);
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
void Differentiate(const Pattern<P>& pattern, const Chunk<P>& chunk, const P* dots,
                   P* position_grad, P* weight_grad) {
  WithStencil<P>(pattern.rule, pattern.axes, [&](auto kind) TF_ROIOPS_LAMBDA {
    DifferentiateWith<typename decltype(kind)::Type>(pattern, chunk, dots, position_grad,
                                                     weight_grad);
  });
}

Span Reach(const int32_t* pixels, int pitch, int corners, int count, bool* same) {
  // Read as unsigned, the -1 of a pixel off the map is never the least.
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
