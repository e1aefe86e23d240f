// What every CPU convolution kernel starts from: its tensors and loops, and how to cut up the work.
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
  TapKernels<P> wide_taps = ActiveMicrokernels<TapKernels<P>>(PrecisionFor(dtype));
  MatrixKernels<P> matrix = ActiveMicrokernels<MatrixKernels<P>>(dtype);
};

// Scratch memory is at most these three together, and one image's gradient.
constexpr int64_t kPackedFilterBytes = 37 << 20;
constexpr int64_t kChunkBytes = 8 << 20;
constexpr int64_t kWorkerBytes = 16 << 20;

// A row stride with room for a vector to run over, in an odd number of cache lines so that the rows
// of a tile fall into different cache sets.
inline int64_t PaddedRow(int64_t length) {
  return (CeilDiv(length + kWidestVector - 1, kWidestVector) | 1) * kWidestVector;
}

// Cuts [0, size) into the fewest even spans of at most `most`, which is a multiple of `step`.
std::vector<Span> CutEvenly(int size, int most, int step = 1);

// Calls visit(index, part) for each run of `width` that `span` meets.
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
  // The terms of a product's sum in each P of its operands: 1, or 2 of bfloat16.
  const int packing;

  bool depthwise() const { return problem.group_inputs() == 1 && problem.group_outputs() == 1; }

  // The filters, or a tensor of the output's shape, from an element on.
  Source Filters(int64_t start) const;
  Source InOutput(const void* tensor, int64_t start) const;

  // These make an operand from runs of the call's type: the product's sum goes along each run, or
  // across them. The stride of the operand counts P.
  void PackAlong(Source from, P* to, Runs runs) const;
  void PackAcross(Source from, P* to, Runs runs) const {
    (packing == 1 ? kernels.convert.widen : kernels.matrix.pair_runs)(from, to, runs);
  }
  void Multiply(const MatrixProduct<P>& product) const {
    (packing == 1 ? kernels.matrix.multiply : kernels.matrix.multiply_pairs)(product);
  }

  // Adds up `count` partial sums of a tensor, in order. Overwrites the first.
  void AddUp(P* partials, int64_t count, int64_t pitch, int64_t size, void* tensor) const;

  // Blocks of at most `most` channels, each made of whole groups or inside one.
  std::vector<Span> ChannelBlocks(int most) const;
  // A tile of at most `most` sites that shares `sites` evenly among the threads.
  static int SitesPerTile(int64_t sites, int64_t most, int threads);
};

}  // namespace tf_roiops::convolution::cpu
