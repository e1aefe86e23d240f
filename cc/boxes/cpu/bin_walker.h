// Hands the inner loops a box's bins, a row at a time, for every op that averages.
#pragma once

#include <algorithm>

#include "cc/boxes/core/offsets.h"
#include "cc/boxes/cpu/tap_list.h"

namespace tf_roiops::boxes::cpu {

// Which bins and channels of a box a BinRow stands for.
struct BinPlace {
  int i, j;
  Span channels;
};

// One for each worker.
template <class P>
class BinWalker {
 public:
  // Calls visit(BinRow, BinPlace) for the bins in `rows`. A forward pass sets `every_bin`, and gets
  // undefined(BinPlace) instead for a bin whose offset is not finite. A backward pass does not, and
  // bins that miss the layout's window may then be skipped.
  template <class Visit, class Undefined>
  void Walk(const BoxCall<P>& call, int index, Span rows, const Layout& layout, bool every_bin,
            Visit visit, Undefined undefined) {
    const BoxProblem& problem = call.problem;
    const Box<P>& box = call.boxes[index];
    if (problem.kind == BoxKind::kRoiAlignRotated) {
      return WalkRotated(problem, box, rows, layout, every_bin, visit);
    }
    const BinAxis<P> y(problem, box, kY), x(problem, box, kX);
    if (!problem.offsets) return WalkUpright(call, y, x, rows, layout, every_bin, visit);
    ForEachOffset(problem, index, rows, [&](const BinPlace& place, int64_t at) {
      P offset[2];
      if (!ReadOffset(problem, at, offset)) return undefined(place);
      if (!every_bin && !(y.MayTouch(place.i, offset[1], layout.window[kY]) &&
                          x.MayTouch(place.j, offset[0], layout.window[kX]))) {
        return;
      }
      visit(Cross(problem, y, x, place, offset, layout), place);
    });
  }

  // Calls visit(BinPlace, index of its offset) for each bin and class.
  template <class Visit>
  static void ForEachOffset(const BoxProblem& problem, int index, Span rows, Visit visit) {
    const int width = problem.class_channels();
    for (int i = rows.begin; i < rows.end; ++i) {
      for (int j = 0; j < problem.bins[kX]; ++j) {
        const int64_t first = OffsetIndex(problem, index, i, j, 0);
        for (int n = 0; n < problem.classes; ++n) {
          visit(BinPlace{i, j, {n * width, (n + 1) * width}}, first + 2 * int64_t{n});
        }
      }
    }
  }

  // Returns the taps of one bin, moved by an (x, y) offset. If `slope_axis` is given, the taps
  // along that axis have their slopes in place of their weights.
  BinRow<P> Cross(const BoxProblem& problem, const BinAxis<P>& y, const BinAxis<P>& x,
                  const BinPlace& place, const P* offset, const Layout& layout,
                  int slope_axis = -1) {
    rows_.Clear();
    columns_.Clear();
    rows_.AddComb(y.Bin(place.i, offset[1]), y.size(), layout, kY, problem.CellOf(kY, place.i),
                  slope_axis == kY);
    columns_.AddComb(x.Bin(place.j, offset[0]), x.size(), layout, kX, problem.CellOf(kX, place.j),
                     slope_axis == kX);
    return {rows_.taps(), rows_.size(), columns_.taps(), columns_.starts(), 1};
  }

  // The column taps of the row being visited, in the form that `gather_thin` takes. They are set
  // only if the row has a slice and the call crops thin images.
  ThinColumns thin_columns;

 private:
  void TabulateColumns(const BinRow<P>& row) {
    int taps = 0;
    for (int j = 0; j < row.bins; ++j) taps = Max(taps, row.starts[j + 1] - row.starts[j]);
    const int pitch = RoundUp(row.bins, 4);
    offsets_.assign(int64_t{taps} * pitch, row.slice_length);
    weights_.assign(4 * offsets_.size(), 0);
    for (int j = 0; j < row.bins; ++j) {
      for (int64_t n = row.starts[j], at = j; n < row.starts[j + 1]; ++n, at += pitch) {
        offsets_[at] = row.columns[n].offset - row.slice_start;
        std::fill_n(&weights_[4 * at], 4, row.columns[n].weight);
      }
    }
    thin_columns = {taps, pitch, offsets_.data(), weights_.data()};
  }

  template <class Visit>
  void WalkUpright(const BoxCall<P>& call, const BinAxis<P>& y, const BinAxis<P>& x, Span rows,
                   const Layout& layout, bool every_bin, Visit visit) {
    const BoxProblem& problem = call.problem;
    const auto fill = [&](TapList<P>& list, const BinAxis<P>& along, int axis, Span bins) {
      list.Clear();
      for (int bin = bins.begin; bin < bins.end; ++bin) {
        const int cell = problem.CellOf(axis, bin);
        along.takes_whole_pixels() ? list.AddPixels(along.Pixels(bin), layout, axis, cell)
                                   : list.AddComb(along.Bin(bin), along.size(), layout, axis, cell);
      }
    };
    const Span columns = every_bin ? Span{0, problem.bins[kX]} : x.BinsNear(layout.window[kX]);
    if (!every_bin) rows = rows.Within(y.BinsNear(layout.window[kY]));
    fill(rows_, y, kY, rows);
    fill(columns_, x, kX, columns);
    BinRow<P> row{nullptr, 0, columns_.taps(), columns_.starts(), columns.size()};
    // Decides whether the row gets a slice (see BinRow). Deformable pooling never does, so that it
    // gives the same bits without offsets as with offsets of zero.
    const bool thin = call.crops_thin_image();
    if ((every_bin || thin) && problem.cell_count() == 1 &&
        problem.kind != BoxKind::kDeformPsRoiPool && columns_.size()) {
      const auto [first, last] =
          std::minmax_element(row.columns, row.columns + columns_.size(),
                              [](auto& a, auto& b) { return a.offset < b.offset; });
      const int64_t length = last->offset - first->offset + layout.pixel_stride[kX];
      // With thin pixels a vector covers several, so unread pixels in the slice cost less. In a
      // backward pass the choice must not depend on the tile, or the bits would. No tile is wider
      // than the longest slice.
      const int64_t worth = int64_t{columns_.size()} * problem.channels * (thin ? 8 : 1);
      if (every_bin ? length <= Min<int64_t>(kLongestSlice, worth) : x.HasSamplesWithin(8)) {
        row.slice_start = first->offset;
        row.slice_length = length;
        if (every_bin && thin) TabulateColumns(row);
      }
    }
    for (int i = 0; i < rows.size(); ++i) {
      row.rows = rows_.taps() + rows_.starts()[i];
      row.row_count = rows_.starts()[i + 1] - rows_.starts()[i];
      if (every_bin || row.row_count) {
        visit(row, BinPlace{rows.begin + i, columns.begin, {0, problem.channels}});
      }
    }
  }

  template <class Visit>
  void WalkRotated(const BoxProblem& problem, const Box<P>& box, Span rows, const Layout& layout,
                   bool every_bin, Visit visit) {
    static constexpr Tap<P> kOneRow{0, 1};
    const RotatedBins<P> bins(problem, box);
    const Span* window = layout.window;
    const Span columns =
        every_bin ? Span{0, problem.bins[kX]} : bins.BinsNear(kX, window[kY], window[kX]);
    if (!every_bin) rows = rows.Within(bins.BinsNear(kY, window[kY], window[kX]));
    combs_.clear();
    for (int j = columns.begin; j < columns.end; ++j) combs_.push_back(bins.Bin(kX, j));
    for (int i = rows.begin; i < rows.end; ++i) {
      const Comb<P> comb = bins.Bin(kY, i);
      for (int j = columns.begin; j < columns.end; ++j) {
        columns_.Clear();
        columns_.AddRotated(bins, comb, combs_[j - columns.begin],
                            bins.Reach(kY, {i, i + 1}, {j, j + 1}),
                            bins.Reach(kX, {i, i + 1}, {j, j + 1}), layout);
        visit(BinRow<P>{&kOneRow, 1, columns_.taps(), columns_.starts(), 1},
              BinPlace{i, j, {0, problem.channels}});
      }
    }
  }

  TapList<P> rows_, columns_;
  std::vector<Comb<P>> combs_;
  std::vector<int32_t> offsets_;
  std::vector<float> weights_;
};

}  // namespace tf_roiops::boxes::cpu
