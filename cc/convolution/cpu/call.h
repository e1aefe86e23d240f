// What all CPU passes of convolution start from: the tensors, the inner loops, and ways to cut up
// the work.
#pragma once

#include <vector>

#include "cc/convolution/cpu/simd/corners.h"
#include "cc/convolution/cpu/simd/depthwise.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/memory.h"
#include "cc/cpu/padded_rows.h"
#include "cc/cpu/simd/convert.h"
#include "cc/cpu/simd/matrix.h"
#include "cc/cpu/thread_pool.h"

namespace tf_roiops::convolution::cpu {

using namespace tf_roiops::cpu;

template <class P>
struct Microkernels {
  DType dtype;
  ConvertKernels<P> convert = ActiveMicrokernels<ConvertKernels<P>>(dtype);
  CornerKernels<P> corners = ActiveMicrokernels<CornerKernels<P>>(dtype);
  DepthwiseKernels<P> depthwise = ActiveMicrokernels<DepthwiseKernels<P>>(dtype);
  TapKernels<P> taps = ActiveMicrokernels<TapKernels<P>>(dtype);
  TapKernels<P> widened_taps = ActiveMicrokernels<TapKernels<P>>(PrecisionFor(dtype));
  MatrixKernels<P> matrix = ActiveMicrokernels<MatrixKernels<P>>(dtype);
};

// Limits on scratch memory: for packed filters, for a chunk's columns or partial sums, and for all
// workers' tiles. A pass needs at most these three together, plus the sums of one image's gradient.
constexpr int64_t kPackedFilterBytes = 37 << 20;
constexpr int64_t kChunkBytes = 8 << 20;
constexpr int64_t kWorkerBytes = 16 << 20;

// The stride for rows of `length` elements, with room for a vector to run past the end of each.
inline int64_t PaddedRow(int64_t length) { return OddStride(length + kWidestVector - 1); }

// Cuts [0, size) into the fewest spans of about equal length, none longer than `most`. Spans start
// at multiples of `step`, and `most` must be such a multiple.
std::vector<Span> CutEvenly(int size, int most, int step = 1);

// The same within each group of `width`, so that no span crosses two groups.
std::vector<Span> CutEachGroup(int size, int width, int most, int step);

// Cuts a span of channels at the boundaries of groups of `width`, and calls visit(group, part).
template <class Visit>
void ForEachPart(Span span, int width, Visit visit) {
  for (int index = span.begin / width; int64_t{index} * width < span.end; ++index) {
    visit(index, span.Within({index * width, (index + 1) * width}));
  }
}

template <class P>
class ConvCall {
 public:
  ConvCall(const ConvProblem& call, const ThreadPool& lent);

  const ConvProblem& problem;
  const Microkernels<P> kernels;
  const ThreadPool pool;
  const PaddedRows map;
  // How many numbers one P holds in the operands of a matrix product: 1, or 2 where the processor
  // multiplies pairs of bfloat16.
  const int packing;

  bool depthwise() const { return problem.group_inputs() == 1 && problem.group_outputs() == 1; }

  // These point to element `start` of the filters, or of a tensor that has the output's shape.
  Source Filters(int64_t start) const;
  Source InOutput(const void* tensor, int64_t start) const;

  // These copy runs of the call's type into an operand for Multiply. With PackAlong the product
  // sums along each run, and with PackAcross it sums from one run to the next. That matters only
  // for pairs, which must be neighbours in the sum. `runs.to_stride` counts elements of type P.
  void PackAlong(Source from, P* to, Runs runs) const;
  void PackAcross(Source from, P* to, Runs runs) const {
    (packing == 1 ? kernels.convert.widen : kernels.matrix.pair_runs)(from, to, runs);
  }
  void Multiply(const MatrixProduct<P>& product) const {
    (packing == 1 ? kernels.matrix.multiply : kernels.matrix.multiply_pairs)(product);
  }

  // Adds up `count` partial results of `size` elements, in order, and rounds the total into
  // `tensor`. It overwrites the first partial result.
  void AddUp(P* partials, int64_t count, int64_t pitch, int64_t size, void* tensor) const;

  // Cuts the input channels into blocks of at most `most`. A block is whole groups, or part of one.
  std::vector<Span> ChannelBlocks(int most) const;
  // Chooses a tile's size, up to about `most`, so that the threads get equal numbers of tiles.
  static int LocationsPerTile(int64_t locations, int64_t most, int threads);
};

}  // namespace tf_roiops::convolution::cpu
