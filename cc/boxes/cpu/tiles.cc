#include "cc/boxes/cpu/tiles.h"

#include <algorithm>
#include <cstring>

#include "cc/boxes/core/footprint.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::boxes::cpu {
namespace {

constexpr int64_t kTileBytes = 1200 << 10;
constexpr int64_t kAllTilesBytes = 12 << 20;

struct Tile {
  int level, image;
  Window window;
  Span channels;
  // The boxes that reach the tile's band of rows.
  const std::vector<int>* boxes;
  double work;
};

template <class P>
class Tiling {
 public:
  explicit Tiling(const BoxCall<P>& call) : call_(call), problem_(call.problem) {
    footprints_.reserve(problem_.padded_count);
    for (int index = 0; index < problem_.padded_count; ++index) {
      footprints_.push_back(FootprintOf(problem_, call.boxes[index], index));
    }
    ChooseSizes();
    SortIntoBands();
  }

  int64_t tile_bytes() const { return Elements({{{0, side_[kY]}, {0, side_[kX]}}}) * sizeof(P); }

  // Returns the tiles, heaviest first. A tile so heavy that other threads would wait for it is
  // halved.
  std::vector<Tile> Plan(int threads) const {
    std::vector<Tile> tiles;
    double total = 0;
    for (int level = 0; level < problem_.levels; ++level) {
      const int* size = problem_.maps[level].size;
      for (int image = 0; image < problem_.images && size[kY] && size[kX]; ++image) {
        for (int y = 0; y < size[kY]; y += side_[kY]) {
          for (int x = 0; x < size[kX]; x += side_[kX]) {
            const Window window{
                {{y, Min(y + side_[kY], size[kY])}, {x, Min(x + side_[kX], size[kX])}}};
            Tile tile{level, image, window, {}, &bands_[BandOf(level, image, y)], 0};
            tile.work = WorkIn(tile);
            for (int c = 0; c < problem_.channels; c += slab_) {
              tile.channels = {c, Min(c + slab_, problem_.channels)};
              tiles.push_back(tile);
              total += tile.work;
            }
          }
        }
      }
    }
    if (threads == 1) return tiles;
    for (size_t i = 0; i < tiles.size(); ++i) {
      while (tiles[i].work > total / (4 * threads) && tiles[i].window.span[kY].size() > 1) {
        Tile lower = tiles[i];
        Span& rows = tiles[i].window.span[kY];
        lower.window.span[kY].begin = rows.end = rows.begin + rows.size() / 2;
        lower.work = WorkIn(lower);
        tiles[i].work = WorkIn(tiles[i]);
        tiles.push_back(lower);
      }
    }
    std::stable_sort(tiles.begin(), tiles.end(), [](auto& a, auto& b) { return a.work > b.work; });
    return tiles;
  }

  void Run(const Tile& tile, const Tensor& gradient, Scratch<P>& scratch,
           const TileVisitor<P>& visit, int worker) const {
    const Span rows = tile.window.span[kY], columns = tile.window.span[kX];
    const Layout layout{{rows, columns},
                        {columns.size() * pixel_stride_, pixel_stride_},
                        {problem_.cells[kX] * cell_stride_, cell_stride_},
                        1,
                        0};
    // After the sums there is room for a vector to run over, and then for transposing one pixel.
    const int64_t elements = Elements(tile.window) + kWidestVector;
    P* sums = scratch.Reserve(elements + pixel_stride_);
    bool touched = false;
    for (const int box : *tile.boxes) {
      if (footprints_[box].Within(tile.window).empty()) continue;
      if (!touched) std::memset(sums, 0, elements * sizeof(P));
      touched = true;
      visit(box, layout, tile.channels, sums, worker);
    }
    if (!touched) std::memset(sums, 0, pixel_stride_ * sizeof(P));

    const int64_t cells = problem_.cell_count(), length = tile.channels.size() * cells;
    const int64_t channels = problem_.map_channels(), element = SizeOf(problem_.dtype);
    const bool stream =
        IsWorthStreaming(gradient.data, gradient.bytes(), (channels | slab_ * cells) * element);
    const auto narrow = call_.kernels.convert.narrow;
    for (int y = rows.begin; y < rows.end; ++y) {
      const int64_t pixel = int64_t{y} * problem_.maps[tile.level].size[kX] + columns.begin;
      void* out = Advance(gradient.data, problem_.dtype,
                          problem_.ImageStart(tile.level, tile.image) + pixel * channels +
                              tile.channels.begin * cells);
      if (!touched && length == channels) {
        ClearPart(out, columns.size() * channels * element, gradient.bytes());
        continue;
      }
      const P* row = touched ? sums + layout.Offset(kY, y, 0) : sums;
      if (touched && call_.crops_thin_image()) {
        call_.kernels.taps.unpad(row, columns.size(), length, {out, channels, false});
        continue;
      }
      if (cells == 1 || !touched) {
        narrow(row, out, {columns.size(), length, touched ? pixel_stride_ : 0, channels}, stream);
        continue;
      }
      for (int x = 0; x < columns.size(); ++x) {
        transpose_({row + x * pixel_stride_, cell_stride_, int(cells), tile.channels.size(),
                    sums + elements, cells});
        narrow(sums + elements, Advance(out, problem_.dtype, x * channels), {1, length, 0, 0},
               stream);
      }
    }
  }

 private:
  int64_t Elements(const Window& window) const { return window.area() * pixel_stride_; }

  void ChooseSizes() {
    // A bin is visited once for each tile that it reaches, which favours large areas and few
    // channels. But many channels let the output's gradient be read in long runs.
    // Position-sensitive ops take few, since their sums hold each channel once for every cell.
    const int most = problem_.cell_count() > 1 ? 32 : problem_.maximum ? 256 : 1024;
    slab_ = Min<int>(problem_.channels,
                     RoundUp(CeilDiv(problem_.channels, CeilDiv(problem_.channels, most)), 32));
    cell_stride_ = slab_ < 4 && problem_.cell_count() > 1
                       ? slab_
                       : RoundUp(slab_, call_.kernels.convert.lanes);
    if (call_.crops_thin_image()) cell_stride_ = 4;
    pixel_stride_ = cell_stride_ * problem_.cell_count();
    // Keeps the pixels of a column out of each other's cache sets.
    if (pixel_stride_ % 128 == 0) pixel_stride_ += 16;

    const int64_t bytes = Clamp(kAllTilesBytes / call_.pool.threads(), kTileBytes / 4, kTileBytes);
    const double pixels = Clamp<double>(kAllTilesBytes / 2 / sizeof(P) / pixel_stride_, 1,
                                        Max<double>(bytes / sizeof(P) / pixel_stride_, 64));
    int largest[2] = {1, 1};
    for (int level = 0; level < problem_.levels; ++level) {
      for (const int axis : {kY, kX}) {
        largest[axis] = Max(largest[axis], problem_.maps[level].size[axis]);
      }
    }
    const auto even = [](int size, double side) {
      return static_cast<int>(CeilDiv(size, CeilDiv(size, Max<int64_t>(side, 1))));
    };
    side_[kY] = even(largest[kY], Max(std::sqrt(pixels), pixels / largest[kX]));
    side_[kX] = even(largest[kX], Min<double>(pixels / side_[kY], kLongestSlice / 4));
  }

  int64_t BandOf(int level, int image, int y) const {
    return first_band_[level] + image * CeilDiv(problem_.maps[level].size[kY], side_[kY]) +
           y / side_[kY];
  }

  void SortIntoBands() {
    for (int level = 0; level < problem_.levels; ++level) {
      const int images = problem_.maps[level].size[kX] ? problem_.images : 0;
      first_band_[level + 1] = BandOf(level, images, 0);
    }
    bands_.resize(first_band_[problem_.levels]);
    for (const int index : call_.SpatialOrder()) {
      if (footprints_[index].empty()) continue;
      const Box<P>& box = call_.boxes[index];
      const Span rows = footprints_[index].span[kY];
      const int64_t last = BandOf(box.level, box.image, rows.end - 1);
      for (int64_t band = BandOf(box.level, box.image, rows.begin); band <= last; ++band) {
        bands_[band].push_back(index);
      }
    }
  }

  // Estimates a tile's work, in pixels written.
  double WorkIn(const Tile& tile) const {
    double work = tile.window.area();
    for (const int box : *tile.boxes) {
      const double area = footprints_[box].Within(tile.window).area();
      if (area) work += area + area / footprints_[box].area() * 4 * problem_.bin_count();
    }
    return work;
  }

  const BoxCall<P>& call_;
  const BoxProblem& problem_;
  const Transposer transpose_ = TransposerFor(PrecisionFor(problem_.dtype));
  std::vector<Window> footprints_;
  std::vector<std::vector<int>> bands_;
  int64_t first_band_[kMaxLevels + 1] = {};
  int side_[2], slab_;
  int64_t cell_stride_, pixel_stride_;
};

}  // namespace

template <class P>
void SumIntoTiles(const BoxCall<P>& call, const std::vector<Tensor>& gradients,
                  const TileVisitor<P>& visit) {
  double bytes = 0;
  for (const Tensor& gradient : gradients) bytes += gradient.bytes();
  if (!bytes) return;
  const Tiling<P> tiling(call);
  const ThreadPool workers =
      call.pool.For(call.work + bytes)
          .Limited(Max<double>(kAllTilesBytes, bytes / 10) / tiling.tile_bytes());
  const std::vector<Tile> tiles = tiling.Plan(workers.threads());
  PerWorker<Scratch<P>> scratch(workers);
  workers.ParallelFor(tiles.size(), [&](int64_t task, int worker) {
    const Tile& tile = tiles[task];
    tiling.Run(tile, gradients[tile.level], scratch[worker], visit, worker);
  });
}

template void SumIntoTiles(const BoxCall<float>&, const std::vector<Tensor>&,
                           const TileVisitor<float>&);
template void SumIntoTiles(const BoxCall<double>&, const std::vector<Tensor>&,
                           const TileVisitor<double>&);

}  // namespace tf_roiops::boxes::cpu
