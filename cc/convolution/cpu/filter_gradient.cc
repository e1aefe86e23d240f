// A task owns one tap's gradient for a block of inputs and outputs. It samples its own columns and
// sums over the sites in order. Small filters make too few tasks, so the sites are also cut into
// stretches, whose number depends on the shapes alone and whose sums are added in order.
#include <algorithm>

#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"

namespace tf_roiops::convolution::cpu {
namespace {

constexpr int kWantedTasks = 32;

template <class P>
class FilterGradient {
 public:
  FilterGradient(const ConvCall<P>& call, const void* grad)
      : call_(call),
        problem_(call.problem),
        grad_(grad),
        inputs_(problem_.group_inputs()),
        outputs_(problem_.group_outputs()),
        columns_(CutEvenly(outputs_, 256, call.kernels.matrix.panel_width)),
        // A block's groups must have few enough outputs between them to fit a tile.
        blocks_(call.ChannelBlocks(
            Min<int64_t>(inputs_ < 16 ? 256 : 128, int64_t{inputs_} * Max(256 / outputs_, 1)))),
        a_row_(PaddedRow(blocks_[0].size())),
        b_row_(PaddedRow(256)) {}

  void Run(void* gradient) const {
    const int64_t size = problem_.column_size() * outputs_;
    const int64_t pieces = problem_.taps() * blocks_.size() * columns_.size();
    const int64_t most =
        Min<int64_t>(kChunkBytes / sizeof(P) / size, CeilDiv(kWantedTasks, pieces));
    const int64_t stretch = RoundUp(CeilDiv(problem_.sites(), Max<int64_t>(most, 1)), kTileSites);
    const int64_t stretches = CeilDiv(problem_.sites(), stretch);
    Scratch<P> partials;
    if (stretches > 1) partials.Reserve(stretches * size);

    const int64_t elements = kTileSites * (a_row_ + b_row_) + Min(inputs_, 128) * b_row_;
    const ThreadPool workers = call_.pool.Limited(kPackedFilterBytes / (elements * sizeof(P)));
    PerWorker<Scratch<P>> scratch(workers);
    workers.ParallelFor(stretches * pieces, [&](int64_t task, int worker) {
      const int64_t piece = task % pieces / problem_.taps(), first_site = task / pieces * stretch;
      const int tap = task % problem_.taps();
      const Span block = blocks_[piece % blocks_.size()];
      const Span columns = columns_[piece / blocks_.size()];
      const int first_group = block.begin / inputs_, last_group = (block.end - 1) / inputs_;
      const Span outputs{first_group * outputs_ + columns.begin,
                         last_group * outputs_ + columns.end};
      P* sums = Sum(tap, block, outputs, first_site, Min(first_site + stretch, problem_.sites()),
                    scratch[worker].Reserve(elements));

      const int64_t start =
          (int64_t{tap} * inputs_ + block.begin % inputs_) * problem_.out_channels + outputs.begin;
      const Runs runs{Min(block.size(), inputs_), outputs.size(), b_row_, problem_.out_channels};
      if (stretches == 1) {
        call_.kernels.convert.narrow(sums, Advance(gradient, problem_.dtype, start), runs, false);
        return;
      }
      P* partial = partials.data() + task / pieces * size + start;
      for (int row = 0; row < runs.count; ++row) {
        std::copy_n(sums + row * b_row_, runs.length, partial + row * runs.to_stride);
      }
    });
    if (stretches > 1) call_.AddUp(partials.data(), stretches, size, size, gradient);
  }

 private:
  // Returns a row for each input within a group, holding the block's outputs.
  P* Sum(int tap, Span block, Span outputs, int64_t begin, int64_t end, P* a) const {
    P *b = a + kTileSites * a_row_, *c = b + kTileSites * b_row_;
    std::fill_n(c, Min(block.size(), inputs_) * b_row_, P(0));
    for (int64_t first = begin; first < end; first += kTileSites) {
      const int count = Min<int64_t>(kTileSites, end - first);
      // Samples that are yet to be paired pass through b, which is written next.
      Tile<P>(call_, first, count).Sample(tap, block, call_.packing == 1 ? a : b, a_row_);
      if (call_.packing == 2)
        call_.PackAcross({b, c}, a, {count, block.size(), 2 * a_row_, a_row_});
      call_.PackAcross(call_.InOutput(grad_, first * problem_.out_channels + outputs.begin), b,
                       {count, outputs.size(), problem_.out_channels, b_row_});
      ForEachPart(block, inputs_, [&](int group, Span part) {
        const Span own = outputs.Within({group * outputs_, (group + 1) * outputs_});
        const int column = own.begin - outputs.begin;
        call_.Multiply({part.size(), own.size(), 1, int(CeilDiv(count, call_.packing)),
                        a + (part.begin - block.begin), 1, 0, a_row_, b + column,
                        call_.kernels.matrix.panel_width, 0, b_row_, c + column, b_row_, true});
      });
    }
    return c;
  }

  const ConvCall<P>& call_;
  const ConvProblem& problem_;
  const void* grad_;
  const int inputs_, outputs_;
  const std::vector<Span> columns_, blocks_;
  const int64_t a_row_, b_row_;
};

}  // namespace

template <class P>
void WriteFilterGradient(const ConvCall<P>& call, const void* grad, void* gradient) {
  FilterGradient<P>(call, grad).Run(gradient);
}

template void WriteFilterGradient(const ConvCall<float>&, const void*, void*);
template void WriteFilterGradient(const ConvCall<double>&, const void*, void*);

}  // namespace tf_roiops::convolution::cpu
