// The gradient of the filters: the transposed columns times the output's gradient, which is a sum
// over all locations. A task owns a piece of the filters: a few taps, for a block of inputs and a
// block of outputs.
//
// Take the example of forward.cc. Its filters make three pieces, each with 3 taps, all 64 inputs
// and all 128 outputs. That is too few tasks, so the 1600 locations are also cut into six shares of
// up to 288, which makes 18 tasks. Each does this:
//
// 1. For a tile of 144 locations, it samples its 3 taps into matrix `a`, of 144 x 192, and copies
//    the output's gradient into matrix `b`, of 144 x 128.
// 2. It adds the transpose of `a` times `b` to its 192 x 128 sums, and goes on to its next tile.
// 3. It stores the sums as its share's partial result.
//
// ConvCall::AddUp then adds the six partial results in order. The shares depend only on the shapes,
// so the result has the same bits for any number of threads.
#include <algorithm>

#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"

namespace tf_roiops::convolution::cpu {
namespace {

constexpr int kWantedTasks = 32;
// The most channels that a task samples for one location, over all of its taps.
constexpr int kSampledChannels = 288;

template <class P>
class FilterGradient {
 public:
  FilterGradient(const ConvCall<P>& call, const void* grad)
      : call_(call),
        problem_(call.problem),
        grad_(grad),
        inputs_(problem_.group_inputs()),
        outputs_(problem_.group_outputs()),
        output_blocks_(CutEvenly(outputs_, 256, call.kernels.matrix.panel_width)),
        blocks_(call.ChannelBlocks(WidestBlock())),
        tap_stride_(RoundUp(blocks_[0].size(), kWidestVector)),
        tap_runs_(CutEvenly(problem_.taps(), Max(kSampledChannels / tap_stride_, 1))),
        a_row_(PaddedRow(tap_runs_[0].size() * tap_stride_)),
        b_row_(PaddedRow(CeilDiv(blocks_[0].size(), inputs_) * output_blocks_[0].size())),
        tap_sums_(Min(blocks_[0].size(), inputs_) * b_row_) {}

  void Run(void* gradient) const {
    const int64_t size = problem_.column_size() * outputs_;
    const int64_t pieces = tap_runs_.size() * blocks_.size() * output_blocks_.size();
    const int64_t most =
        Min<int64_t>(kChunkBytes / sizeof(P) / size, CeilDiv(kWantedTasks, pieces));
    const int64_t share =
        RoundUp(CeilDiv(problem_.locations(), Max<int64_t>(most, 1)), kTileLocations);
    const int64_t shares = CeilDiv(problem_.locations(), share);
    Scratch<P> partials;
    if (shares > 1) partials.Reserve(shares * size);

    const int64_t elements =
        kTileLocations * (call_.packing * a_row_ + b_row_) + tap_runs_[0].size() * tap_sums_;
    const ThreadPool workers = call_.pool.Limited(kPackedFilterBytes / (elements * sizeof(P)));
    PerWorker<Scratch<P>> scratch(workers);
    Tiles<P> tiles(call_);
    workers.ParallelFor(shares * pieces, [&](int64_t task, int worker) {
      const int64_t piece = task % pieces / tap_runs_.size(),
                    first_location = task / pieces * share;
      const Span taps = tap_runs_[task % tap_runs_.size()], block = blocks_[piece % blocks_.size()];
      const Span output_block = output_blocks_[piece / blocks_.size()];
      const int first_group = block.begin / inputs_, last_group = (block.end - 1) / inputs_;
      const Span outputs{first_group * outputs_ + output_block.begin,
                         last_group * outputs_ + output_block.end};
      P* sums = scratch[worker].Reserve(elements);
      std::fill_n(sums, taps.size() * tap_sums_, P(0));
      const int64_t end = Min(first_location + share, problem_.locations());
      for (int64_t first = first_location; first < end; first += kTileLocations) {
        const int count = Min<int64_t>(kTileLocations, end - first);
        AddTile(tiles.At(worker, first, count), first, count, taps, block, outputs, sums);
      }

      const Runs runs{Min(block.size(), inputs_), outputs.size(), b_row_, problem_.out_channels};
      for (int64_t tap = taps.begin; tap < taps.end; ++tap, sums += tap_sums_) {
        const int64_t start =
            (tap * inputs_ + block.begin % inputs_) * problem_.out_channels + outputs.begin;
        if (shares == 1) {
          call_.kernels.convert.narrow(sums, Advance(gradient, problem_.dtype, start), runs, false);
          continue;
        }
        P* partial = partials.data() + task / pieces * size + start;
        for (int row = 0; row < runs.count; ++row) {
          std::copy_n(sums + row * b_row_, runs.length, partial + row * runs.to_stride);
        }
      }
    });
    if (shares > 1) call_.AddUp(partials.data(), shares, size, size, gradient);
  }

 private:
  int WidestBlock() const {
    // If offset groups are narrow, a task takes few of them and many taps, so it reads few offsets.
    const int wanted =
        inputs_ < 16 ? 256 : Min<int>(RoundUp(problem_.offset_group_channels(), 32), 128);
    // The outputs of all groups in a block must fit in one row of `b`.
    return Min<int64_t>(wanted, int64_t{inputs_} * Max(256 / outputs_, 1));
  }

  // Adds one tile's product to `sums`, which is [tap][input within its group][output]. The matrices
  // `b` and `a` are made in the scratch memory that follows the sums.
  void AddTile(Tile<P>& tile, int64_t first, int count, Span taps, Span block, Span outputs,
               P* sums) const {
    P *b = sums + taps.size() * tap_sums_, *a = b + kTileLocations * b_row_;
    if (call_.packing == 1) {
      tile.Sample(taps, block, {a, tap_stride_, a_row_});
    } else {
      P* unpaired = a + kTileLocations * a_row_;
      tile.SampleNarrow(taps, block, {unpaired, tap_stride_, 2 * a_row_}, false);
      call_.PackAcross({unpaired, unpaired + kTileLocations * a_row_}, a,
                       {count, taps.size() * tap_stride_, 2 * a_row_, a_row_});
    }
    call_.PackAcross(call_.InOutput(grad_, first * problem_.out_channels + outputs.begin), b,
                     {count, outputs.size(), problem_.out_channels, b_row_});
    ForEachPart(block, inputs_, [&](int group, Span part) {
      const Span own = outputs.Within({group * outputs_, (group + 1) * outputs_});
      const int column = own.begin - outputs.begin;
      // If neither `a` nor the sums have gaps between taps, one product serves all taps.
      const int together =
          part.size() == tap_stride_ && tap_sums_ == tap_stride_ * b_row_ ? taps.size() : 1;
      for (int tap = 0; tap < taps.size(); tap += together) {
        call_.Multiply({together * part.size(), own.size(), 1, int(CeilDiv(count, call_.packing)),
                        a + tap * tap_stride_ + (part.begin - block.begin), 1, 0, a_row_,
                        b + column, call_.kernels.matrix.panel_width, 0, b_row_,
                        sums + tap * tap_sums_ + column, b_row_, true});
      }
    });
  }

  const ConvCall<P>& call_;
  const ConvProblem& problem_;
  const void* grad_;
  const int inputs_, outputs_;
  const std::vector<Span> output_blocks_, blocks_;
  const int tap_stride_;
  const std::vector<Span> tap_runs_;
  const int64_t a_row_, b_row_, tap_sums_;
};

}  // namespace

template <class P>
void WriteFilterGradient(const ConvCall<P>& call, const void* grad, void* gradient) {
  FilterGradient<P>(call, grad).Run(gradient);
}

template void WriteFilterGradient(const ConvCall<float>&, const void*, void*);
template void WriteFilterGradient(const ConvCall<double>&, const void*, void*);

}  // namespace tf_roiops::convolution::cpu
