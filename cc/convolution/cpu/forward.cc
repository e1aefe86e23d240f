// A task owns a tile of sites. It samples a few taps into a cache-sized matrix and multiplies that
// at once, so the columns never exist whole.
#include <cstring>

#include "cc/convolution/cpu/passes.h"
#include "cc/convolution/cpu/tile.h"

namespace tf_roiops::convolution::cpu {
namespace {

// A panel of the filters should fit the first-level cache.
constexpr int kPanelBytes = 32 << 10;

// Computes the same span of every group's outputs.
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
    batches_ = CutEvenly(problem_.taps(), Max(Min(deepest / depth, 4096 / block_stride_), 1));
    a_row_ = PaddedRow(batches_[0].size() * block_stride_);
    c_row_ = PaddedRow(int64_t{problem_.groups} * outputs.size());
  }

  void Run(void* output) {
    PackFilters();
    const int64_t row_bytes = (a_row_ + c_row_) * sizeof(P);
    const int sites = ConvCall<P>::SitesPerTile(
        problem_.sites(), Max<int64_t>((300 << 10) / row_bytes, call_.problem.groups > 1 ? 24 : 72),
        call_.pool.threads());
    const ThreadPool workers = call_.pool.Limited(kWorkerBytes / (sites * row_bytes));
    PerWorker<Scratch<P>> scratch(workers);
    Tiles<P> tiles(call_);
    // Tiles that follow each other read much the same pixels.
    workers.ParallelRuns(
        CeilDiv(problem_.sites(), sites), [&](int64_t begin, int64_t end, int worker) {
          P* a = scratch[worker].Reserve(sites * (a_row_ + c_row_));
          P* c = a + sites * a_row_;
          for (int64_t first = begin * sites; first < end * sites; first += sites) {
            const int count = Min<int64_t>(sites, problem_.sites() - first);
            MultiplyTile(tiles.At(worker, first, count), count, a, c);
            StoreTile(first, count, c, output);
          }
        });
  }

 private:
  // As [group][panel][tap][input][column].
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
      for (const Span taps : batches_) {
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

  void StoreTile(int64_t first_site, int count, const P* c, void* output) const {
    const bool whole = outputs_.size() == problem_.group_outputs();
    const int length = whole ? problem_.out_channels : outputs_.size();
    for (int group = 0; group < (whole ? 1 : problem_.groups); ++group) {
      const int64_t start =
          first_site * problem_.out_channels + group * problem_.group_outputs() + outputs_.begin;
      call_.kernels.convert.narrow(c + group * length, Advance(output, problem_.dtype, start),
                                   {count, length, c_row_, problem_.out_channels}, false);
    }
  }

  const ConvCall<P>& call_;
  const ConvProblem& problem_;
  const Span outputs_;
  const int packing_, width_;
  const int64_t panels_, panel_size_;
  const std::vector<Span> blocks_;
  const int block_stride_;
  std::vector<Span> batches_;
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
