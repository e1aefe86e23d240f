// What every CPU convolution kernel starts from: sampling into tiles, and how to cut up the work.
#pragma once

#include <vector>

#include "cc/convolution/core/sample.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/memory.h"
#include "cc/cpu/simd/convert.h"
#include "cc/cpu/simd/matrix.h"
#include "cc/cpu/simd/sample.h"
#include "cc/cpu/thread_pool.h"

namespace tf_roiops::convolution::cpu {

using namespace tf_roiops::cpu;

template <class P>
struct Microkernels {
  DType dtype;
  ConvertKernels<P> convert = ActiveMicrokernels<ConvertKernels<P>>(dtype);
  SampleKernels<P> sample = ActiveMicrokernels<SampleKernels<P>>(dtype);
  MatrixKernels<P> matrix = ActiveMicrokernels<MatrixKernels<P>>(dtype);
};

// Scratch memory is at most these three together, and one image's gradient.
constexpr int64_t kPackedFilterBytes = 37 << 20;
constexpr int64_t kChunkBytes = 8 << 20;
constexpr int64_t kWorkerBytes = 16 << 20;

// The most sites in a tile.
constexpr int kTileSites = 144;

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

  bool depthwise() const { return problem.group_inputs() == 1 && problem.group_outputs() == 1; }

  // The features, filters, or a tensor of the output's shape, from an element on.
  Source Features(int64_t start) const;
  Source Filters(int64_t start) const;
  Source InOutput(const void* tensor, int64_t start) const;

  // Fills in place: a copy of what was just written in small pieces would stall.
  void SetCorners(const ConvSample<P>& sample, int image, Corners<P>& corners) const {
    if (sample.state != SampleState::kInside) {
      corners = {{-1}, {sample.Fill()}};
      return;
    }
    const int64_t first_pixel = image * problem.pixels();
    const int width = problem.size[kX];
#pragma GCC unroll 4
    for (int corner = 0; corner < 4; ++corner) {
      corners.pixel[corner] = first_pixel + sample.Pixel(corner, width);
      corners.weight[corner] = sample.Weight(corner);
    }
  }

  // One tap of up to kTileSites sites.
  void FindCorners(int64_t first_site, int count, int offset_group, int tap,
                   Corners<P>* corners) const;
  // Gives each of those sites a row of `channels`.
  void SampleTile(int64_t first_site, int count, int tap, Span channels, P* rows,
                  int64_t row_stride) const;

  // Blocks of at most `most` channels, each made of whole groups or inside one.
  std::vector<Span> ChannelBlocks(int most) const;
  // A tile of at most `most` sites that shares `sites` evenly among the threads.
  static int TileSites(int64_t sites, int64_t most, int threads);
};

}  // namespace tf_roiops::convolution::cpu
