// The passes of the box ops that take a maximum. A bin's candidates are its whole pixels for
// roi_pool, and its bilinear samples for roi_align. They are numbered row by row, and the winner is
// the first largest one, or the first NaN. Each channel has its own winner.
//
// Take roi_pool of the box (0, 0, 3, 3) into 2 x 2 bins. Bin (0, 0) has the pixels (0, 0), (0, 1),
// (1, 0) and (1, 1). Say that one channel holds 3, 7, 7 and 2 there.
//
// 1. Forward, a task owns boxes. CandidateWalker lists each bin's candidates along each axis, and
//    `pool` crosses the two lists, for a few vectors of channels at a time. It writes 7, and does
//    not record where that was.
// 2. Backward, a task owns a tile of the map (tiles.h). For each bin that reaches the tile,
//    `scatter` searches all candidates again, and finds that number 1 wins. It adds the bin's
//    gradient to pixel (0, 1), if that is in the tile. A winning sample would share it among its
//    four pixels.
// 3. The tangent op, which serves higher derivatives, finds the same winner and reads another map
//    there.
#include "cc/boxes/core/bins.h"
#include "cc/boxes/cpu/passes.h"
#include "cc/boxes/cpu/reader.h"
#include "cc/boxes/cpu/tiles.h"

namespace tf_roiops::boxes::cpu {
namespace {

// The candidates of several bins along one axis.
template <class P>
struct CandidateList {
  std::vector<Candidate<P>> candidates;
  std::vector<int> starts;

  // `map` says where to read each pixel, and `tile` where to add its gradient. `tile` may be null.
  void Fill(const BinAxis<P>& along, int axis, Span bins, const Layout& map, const Layout* tile) {
    const auto in_tile = [&](int pixel) {
      return tile && tile->window[axis].Contains(pixel) ? tile->Offset(axis, pixel, 0) : -1;
    };
    const Candidate<P> outside{{0, 0}, {0, 0}, {-1, -1}, true};
    candidates.clear();
    starts.assign(1, 0);
    for (int bin = bins.begin; bin < bins.end; ++bin) {
      if (along.takes_whole_pixels()) {
        const Span pixels = along.Pixels(bin);
        for (int pixel = pixels.begin; pixel < pixels.end; ++pixel) {
          candidates.push_back({{map.Offset(axis, pixel, 0)}, {1}, {in_tile(pixel)}, false});
        }
      } else {
        const Comb<P> comb = along.Bin(bin);
        const Span samples = comb.Candidates();
        for (int sample = samples.begin; sample < samples.end; ++sample) {
          if (!comb.inside.Contains(sample)) {
            candidates.push_back(outside);
            continue;
          }
          const Lerp<P> lerp = LerpForMaximum(comb.Position(sample), along.size());
          const int low = lerp.pixel[0], high = lerp.pixel[1];
          candidates.push_back({{map.Offset(axis, low, 0), map.Offset(axis, high, 0)},
                                {lerp.weight[0], lerp.weight[1]},
                                {in_tile(low), in_tile(high)},
                                false});
        }
      }
      starts.push_back(candidates.size());
    }
  }
};

template <class P>
struct CandidateWalker {
  CandidateList<P> ys, xs;

  // Calls visit(CandidateRow, i, first j) for the bins in `rows`, or those that may reach `tile`.
  template <class Visit>
  void Walk(const BoxCall<P>& call, int index, Span rows, const Layout* tile, Visit visit) {
    const Box<P>& box = call.boxes[index];
    const BinAxis<P> y(call.problem, box, kY), x(call.problem, box, kX);
    const Span columns = tile ? x.BinsNear(tile->window[kX]) : Span{0, call.problem.bins[kX]};
    if (tile) rows = y.BinsNear(tile->window[kY]);
    const Layout map = call.TensorLayout(box.level);
    ys.Fill(y, kY, rows, map, tile);
    xs.Fill(x, kX, columns, map, tile);
    for (int i = 0; i < rows.size(); ++i) {
      visit(CandidateRow<P>{ys.candidates.data() + ys.starts[i], ys.starts[i + 1] - ys.starts[i],
                            xs.candidates.data(), xs.starts.data(), columns.size(),
                            y.takes_whole_pixels()},
            rows.begin + i, columns.begin);
    }
  }
};

// A bin is searched again for each tile that it reaches, and a large bin reaches many. So this
// finds the winners of large bins once, before the tiles start.
template <class P>
class KnownWinners {
 public:
  KnownWinners(const BoxCall<P>& call, PerWorker<CandidateWalker<P>>& walkers)
      : call_(call), starts_(call.boxes.size(), -1), upstream_(call.pool) {
    const BoxProblem& problem = call.problem;
    std::vector<int> large;
    for (const int index : call.SpatialOrder()) {
      const Box<P>& box = call.boxes[index];
      if (std::fabs(box.extent[kY] * box.extent[kX]) < kLargeBin * P(problem.bin_count())) continue;
      starts_[index] = problem.BinStart(large.size(), 0, 0);
      large.push_back(index);
    }
    numbers_.Reserve(problem.BinStart(large.size(), 0, 0));
    call.ForEachBox(large.data(), large.size(), {0, problem.bins[kY]}, true,
                    [&](int box, Span rows, int worker) {
                      const Source image = call.Image(0, call.boxes[box].image);
                      walkers[worker].Walk(
                          call, box, rows, nullptr, [&](const CandidateRow<P>& row, int i, int j) {
                            call.kernels.maximum.find(row, image, problem.channels, Of(box, i, j));
                          });
                    });
  }

  bool Has(int box) const { return starts_[box] >= 0; }

  void Scatter(const CandidateRow<P>& row, int box, int i, int first_j, const void* grad, Span slab,
               P* sums, int worker) {
    P* upstream = upstream_[worker].Reserve(slab.size());
    for (int bin = 0; bin < row.bins && row.row_count; ++bin) {
      const uint32_t width = row.starts[bin + 1] - row.starts[bin];
      if (!width) continue;
      const int64_t start = call_.problem.BinStart(box, i, first_j + bin) + slab.begin;
      call_.kernels.convert.widen(call_.InOutput(grad, start), upstream, {1, slab.size(), 0, 0});
      const uint32_t* winners = Of(box, i, first_j + bin) + slab.begin;
      for (int c = 0; c < slab.size(); ++c) {
        const Candidate<P>&y = row.rows[winners[c] / width],
              &x = row.columns[row.starts[bin] + winners[c] % width];
        for (int corner = 0; corner < (row.whole_pixels ? 1 : 4); ++corner) {
          const int64_t above = y.sum_offset[corner / 2], left = x.sum_offset[corner % 2];
          if ((above | left) < 0) continue;
          sums[above + left + c] += y.weight[corner / 2] * x.weight[corner % 2] * upstream[c];
        }
      }
    }
  }

 private:
  // The area, in pixels, from which a bin counts as large.
  static constexpr int kLargeBin = 100;

  uint32_t* Of(int box, int i, int j) const {
    return numbers_.data() + starts_[box] + call_.problem.BinStart(0, i, j);
  }

  const BoxCall<P>& call_;
  std::vector<int64_t> starts_;
  Scratch<uint32_t> numbers_;
  PerWorker<Scratch<P>> upstream_;
};

}  // namespace

template <class P>
void BoxMaximum<P>::Forward(const BoxCall<P>& call, BoxOutput<P>& output) {
  PerWorker<CandidateWalker<P>> walkers(call.pool);
  ReadBoxes(call, true, [&](int box, Span rows, Source image, const Layout&, int worker) {
    output.Write(box, rows, worker, [&](Span some, auto bin) {
      walkers[worker].Walk(call, box, some, nullptr, [&](const CandidateRow<P>& row, int i, int j) {
        call.kernels.maximum.pool(row, image, call.problem.channels, bin(i, j), output.streams());
      });
    });
  });
}

template <class P>
void BoxMaximum<P>::Tangent(const BoxCall<P>& call, const void* tangent, void* output) {
  const BoxProblem& problem = call.problem;
  PerWorker<CandidateWalker<P>> walkers(call.pool);
  ReadBoxes(call, true, [&](int box, Span rows, Source image, const Layout&, int worker) {
    const Source other{
        Advance(tangent, problem.dtype, problem.ImageStart(0, call.boxes[box].image)),
        Advance(tangent, problem.dtype, problem.ImageStart(0, problem.images))};
    walkers[worker].Walk(call, box, rows, nullptr, [&](const CandidateRow<P>& row, int i, int j) {
      call.kernels.maximum.select(row, image, other, problem.channels,
                                  Advance(output, problem.dtype, problem.BinStart(box, i, j)));
    });
  });
}

template <class P>
void BoxMaximum<P>::FeatureGradient(const BoxCall<P>& call, const void* grad,
                                    const std::vector<Tensor>& gradients) {
  const BoxProblem& problem = call.problem;
  PerWorker<CandidateWalker<P>> walkers(call.pool);
  if (gradients.empty() || !gradients[0].bytes()) return;
  KnownWinners<P> known(call, walkers);
  SumIntoTiles<P>(
      call, gradients, [&](int box, const Layout& tile, Span slab, P* sums, int worker) {
        Source image = call.Image(call.boxes[box].level, call.boxes[box].image);
        image.data = Advance(image.data, problem.dtype, slab.begin);
        walkers[worker].Walk(call, box, {}, &tile, [&](const CandidateRow<P>& row, int i, int j) {
          if (known.Has(box)) return known.Scatter(row, box, i, j, grad, slab, sums, worker);
          call.kernels.maximum.scatter(
              row, image, call.GradientsFrom(grad, problem.BinStart(box, i, j) + slab.begin),
              slab.size(), sums);
        });
      });
}

template struct BoxMaximum<float>;
template struct BoxMaximum<double>;

}  // namespace tf_roiops::boxes::cpu
