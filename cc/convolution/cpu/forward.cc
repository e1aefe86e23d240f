// The forward pass of deformable convolution. A task owns tiles of up to 144 consecutive locations.
// It samples a few taps into a matrix that fits in cache and multiplies that at once, so the whole
// matrix of columns never exists.
//
// Take a 3 x 3 kernel with a padding of 1, 64 input channels and 128 outputs, on a map of 40 x 40,
// in float32 with AVX-512:
//
// 1. PackFilters copies the filters into two panels of 64 outputs, in the order in which the matrix
//    product reads them.
// 2. Tile::Sample makes matrix `a` for the first two taps, with a row of 2 * 64 samples for each
//    location. At output pixel (5, 7), the first tap would read pixel (4, 6). An offset of (0.5,
//    0.25) moves it to (4.5, 6.25). So it blends pixels (4, 6), (4, 7), (5, 6) and (5, 7) with the
//    weights 0.375, 0.125, 0.375 and 0.125, times its mask.
// 3. MultiplyTile multiplies `a` by those two taps' filters, and adds the product to matrix `c`,
//    which has a row of 128 sums for each location.
// 4. Steps 2 and 3 repeat for the other seven taps. StoreTile then rounds `c` into the output.
//
// More than 256 input channels are taken in blocks. Filters that are too large to pack at once are
// cut by outputs, and the whole pass runs for each piece.
#include <cstring>

#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"

namespace tf_roiops::convolution::cpu {
namespace {

// A panel of the filters should fit the first-level cache.
constexpr int kPanelBytes = 32 << 10;

// Computes some of the outputs: the same span of them in every group.
template <class P>
class Pass {
 public:
  Pass(const ConvCall<P>& call, Span outputs)
      : call_(call),
        problem_(call.problem),
        outputs_(outputs),
        packing_(call.packing),
        width_(Min<int>(call.kernels.matrix.panel_width,
                        RoundUp(outputs.size(), call.kernels.convert.lanes))),
        panels_(CeilDiv(outputs.size(), width_)),
        panel_size_(int64_t{problem_.taps()} * problem_.group_inputs() / packing_ * width_),
        blocks_(call.ChannelBlocks(256 * packing_)),
        block_stride_(
            RoundUp(blocks_[0].size() / packing_, problem_.groups > 1 ? kWidestVector : 1)) {
    const int depth = Min(blocks_[0].size(), problem_.group_inputs()) / packing_;
    const int deepest = Min<int>(kPanelBytes / sizeof(P) / width_, 384);
    tap_runs_ = CutEvenly(problem_.taps(), Max(Min(deepest / depth, 4096 / block_stride_), 1));
    a_row_ = PaddedRow(tap_runs_[0].size() * block_stride_);
    c_row_ = PaddedRow(int64_t{problem_.groups} * outputs.size());
  }

  void Run(void* output) {
    PackFilters();
    const int64_t row_bytes = (a_row_ + c_row_) * sizeof(P);
    const int locations = ConvCall<P>::LocationsPerTile(
        problem_.locations(),
        Max<int64_t>((300 << 10) / row_bytes, call_.problem.groups > 1 ? 24 : 72),
        call_.pool.threads());
    const ThreadPool workers = call_.pool.Limited(kWorkerBytes / (locations * row_bytes));
    PerWorker<Scratch<P>> scratch(workers);
    Tiles<P> tiles(call_);
    // Tiles that follow each other read much the same pixels.
    workers.ParallelRuns(
        CeilDiv(problem_.locations(), locations), [&](int64_t begin, int64_t end, int worker) {
          P* a = scratch[worker].Reserve(locations * (a_row_ + c_row_));
          P* c = a + locations * a_row_;
          for (int64_t first = begin * locations; first < end * locations; first += locations) {
            const int count = Min<int64_t>(locations, problem_.locations() - first);
            MultiplyTile(tiles.At(worker, first, count), count, a, c);
            StoreTile(first, count, c, output);
          }
        });
  }

 private:
  // Packs the filters as [group][panel][tap][input][output within the panel].
  void PackFilters() {
    const int64_t count = int64_t{problem_.groups} * panels_;
    P* packed = filters_.Reserve(count * panel_size_);
    PrepareToWrite(packed, count * panel_size_ * sizeof(P), call_.pool);
    call_.pool.For(4.0 * count * panel_size_)
        .ParallelRuns(count, [&](int64_t begin, int64_t end, int) {
          for (int64_t panel = begin; panel < end; ++panel) {
            const int first = outputs_.begin + panel % panels_ * width_;
            const int columns = Min(width_, outputs_.end - first);
            P* to = packed + panel * panel_size_;
            if (columns < width_) std::memset(to, 0, panel_size_ * sizeof(P));
            call_.PackAcross(
                call_.Filters(panel / panels_ * problem_.group_outputs() + first), to,
                {panel_size_ / width_ * packing_, columns, problem_.out_channels, width_});
          }
        });
  }

  void MultiplyTile(Tile<P>& tile, int count, P* a, P* c) const {
    const int inputs = problem_.group_inputs();
    for (const Span block : blocks_) {
      for (const Span taps : tap_runs_) {
        tile.Sample(taps, block, {a, block_stride_, a_row_});
        ForEachPart(block, inputs, [&](int group, Span part) {
          const int64_t input = part.begin - group * inputs;
          const P* b = filters_.data() + group * panels_ * panel_size_ +
                       (int64_t{taps.begin} * inputs + input) / packing_ * width_;
          call_.Multiply({count, outputs_.size(), taps.size(), part.size() / packing_,
                          a + (part.begin - block.begin) / packing_, a_row_, block_stride_, 1, b,
                          panel_size_, int64_t{inputs} / packing_ * width_, width_,
                          c + group * outputs_.size(), c_row_, taps.begin > 0 || input > 0});
        });
      }
    }
  }

  void StoreTile(int64_t first_location, int count, const P* c, void* output) const {
    const bool whole = outputs_.size() == problem_.group_outputs();
    const int length = whole ? problem_.out_channels : outputs_.size();
    for (int group = 0; group < (whole ? 1 : problem_.groups); ++group) {
      const int64_t start = first_location * problem_.out_channels +
                            group * problem_.group_outputs() + outputs_.begin;
      call_.kernels.convert.narrow(c + group * length, Advance(output, problem_.dtype, start),
                                   {count, length, c_row_, problem_.out_channels}, false);
    }
  }

  const ConvCall<P>& call_;
  const ConvProblem& problem_;
  const Span outputs_;
  // `width_` is the number of outputs in a panel.
  const int packing_, width_;
  const int64_t panels_, panel_size_;
  // Matrix `a` holds one block of input channels for one run of taps, `block_stride_` apart.
  const std::vector<Span> blocks_;
  const int block_stride_;
  std::vector<Span> tap_runs_;
  int64_t a_row_, c_row_;
  Scratch<P> filters_;
};

}  // namespace

template <class P>
void Convolve(const ConvCall<P>& call, void* output) {
  const int width = call.kernels.matrix.panel_width;
  const int64_t panels = kPackedFilterBytes / (call.problem.column_size() * width * sizeof(P));
  const int most = Clamp<int64_t>(panels, 1, 2048 / width) * width;
  for (const Span outputs : CutEvenly(call.problem.group_outputs(), most, width)) {
    Pass<P>(call, outputs).Run(output);
  }
}

template void Convolve(const ConvCall<float>&, void*);
template void Convolve(const ConvCall<double>&, void*);

}  // namespace tf_roiops::convolution::cpu
