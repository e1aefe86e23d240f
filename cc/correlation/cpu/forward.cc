// The forward pass. A task owns a band of up to three rows of the output, a dilation apart.
//
// Take radius 1, 16 lanes, and the band of rows 3 to 5:
//
//  1. Rows 2 to 6 of the second map are transposed to [channel][column]. A worker keeps them, and
//     its next band needs only rows 7 to 9.
//  2. Columns 0 to 15 of the band are transposed likewise. A step to the right is now a load that
//     starts one element later, and a sum over channels stays within its lane.
//  3. Each of the five rows is multiplied with the band's rows that it is a partner of. Row 4
//     serves all three, so three loads of it make nine vectors of sums.
//  4. The sums, nine vectors for each row of the band, are transposed into the output. Steps 2 to 4
//     then repeat for columns 16 to 31.
//
// Every sum runs over its channels in order, so the threads do not change its bits.
#include <algorithm>
#include <optional>

#include "cc/correlation/cpu/passes.h"
#include "cc/correlation/cpu/simd/products.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/simd/convert.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::correlation::cpu {
namespace {

// The outputs of a pixel that are summed before they are written. Groups share no work, so few are
// taken at once and the sums stay in the first-level cache. A window is cut only if it is huge.
constexpr int kOutputsOfGroups = 256, kOutputsOfWindow = 2048;
// Fewer threads work if their rows together would take more than this and the tensors' size.
constexpr int64_t kScratchBytes = 16 << 20;

// How the work is cut up, and a worker's scratch laid out.
struct Tiling {
  explicit Tiling(const Problem& problem)
      : band_rows(Min(kBandRows, problem.y.steps)),
        kept_rows(Min(problem.y.steps + band_rows - 1, problem.y.BlocksInPhase(1))),
        groups(Clamp(kOutputsOfGroups / problem.window(), 1, problem.groups)),
        window_rows(Clamp(kOutputsOfWindow / problem.x.steps, 1, problem.y.steps)),
        // An odd number of cache lines, so that the channels do not share a set of the cache.
        stride(problem.x.size < kWidestVector
                   ? problem.x.size
                   : (CeilDiv(problem.x.size, kWidestVector) | 1) * kWidestVector),
        row_elements(stride * problem.channels()) {}

  int band_rows, kept_rows, groups, window_rows;
  int64_t stride, row_elements;
};

// One for each worker.
template <class P>
class BandWriter {
 public:
  BandWriter(const Problem& problem, const Operands& inputs, const Tensor& output)
      : problem_(problem),
        tiling_(problem),
        first_(inputs[kFeatures1]),
        second_(inputs[kFeatures2]),
        output_(output),
        kernels_(ActiveMicrokernels<ProductKernels<P>>(problem.dtype)),
        convert_(ActiveMicrokernels<ConvertKernels<P>>(problem.dtype)),
        transpose_(TransposerFor(PrecisionFor(problem.dtype))),
        writer_(problem.dtype, output.bytes()),
        kept_(tiling_.kept_rows, -1) {
    seconds_.Reserve(tiling_.kept_rows * tiling_.row_elements + 2 * kWidestVector + tiling_.stride);
    firsts_.Reserve((int64_t{problem.channels()} + 1) * kBandRows * kernels_.lanes);
    sums_.Reserve(int64_t{kBandRows} * tiling_.groups * tiling_.window_rows * problem.x.steps *
                  kernels_.lanes);
  }

  void Write(int image, Search::Block band) {
    const Search &y = problem_.y, &x = problem_.x;
    KeepPartners(image, band);
    for (int column = 0; column < x.size; column += kernels_.lanes) {
      const Span columns{column, Min(column + kernels_.lanes, x.size)};
      for (int r = 0; r < band.count; ++r) {
        ToPlanes(first_, problem_.Pixel(image, band.first + r * y.dilation, column), columns.size(),
                 firsts_.data() + r * kernels_.lanes, kBandRows * kernels_.lanes);
      }
      for (int group = 0; group < problem_.groups; group += tiling_.groups) {
        for (int i = 0; i < y.steps; i += tiling_.window_rows) {
          const Piece piece{band,
                            columns,
                            {group, Min(group + tiling_.groups, problem_.groups)},
                            {i, Min(i + tiling_.window_rows, y.steps)}};
          Sum(image, piece);
          WriteSums(image, piece);
        }
      }
    }
  }

 private:
  // Adjacent outputs of some pixels: whole windows of several groups, or rows of one window.
  struct Piece {
    Search::Block band;
    Span columns, groups, window_rows;
  };

  int OutputsOf(const Piece& piece) const {
    return piece.groups.size() * piece.window_rows.size() * problem_.x.steps;
  }
  int SlotOf(int row) const { return row / problem_.y.dilation % tiling_.kept_rows; }
  P* KeptRow(int row) const {
    return seconds_.data() + kWidestVector + SlotOf(row) * tiling_.row_elements;
  }

  // Copies adjacent pixels to [channel][pixel], in the precision of sums.
  void ToPlanes(const Tensor& map, int64_t pixel, int count, P* to, int64_t stride) {
    const int channels = problem_.channels();
    const void* from = Advance(map.data, map.dtype, pixel * channels);
    if (SizeOf(map.dtype) != sizeof(P)) {
      const int64_t length = int64_t{count} * channels;
      convert_.widen({from, Advance(from, map.dtype, length)}, widened_.Reserve(length),
                     {1, length, 0, 0});
      from = widened_.data();
    }
    transpose_({from, channels, count, channels, to, stride});
  }

  void KeepPartners(int image, Search::Block band) {
    const Span partners = problem_.y.SharedPartners(band);
    for (int s = partners.begin; s < partners.end; ++s) {
      const int row = problem_.y.Partner(band.first, s), width = problem_.x.size;
      const int64_t pixel = problem_.Pixel(image, row, 0);
      if (std::exchange(kept_[SlotOf(row)], pixel) == pixel) continue;
      for (int column = 0; column < width; column += kWidestVector) {
        ToPlanes(second_, pixel + column, Min(kWidestVector, width - column), KeptRow(row) + column,
                 tiling_.stride);
      }
    }
  }

  // The transposes would spend most of their time waiting for memory. So the calls that multiply a
  // piece take turns to fetch the band's next pixels, the next band's new partners, and the output.
  intptr_t Upcoming(int image, const Piece& piece, int turn) const {
    const Search& y = problem_.y;
    const int kind = turn / piece.band.count % 3,
              row = piece.band.first + turn % piece.band.count * y.dilation;
    const Tensor& tensor = kind == 0 ? first_ : kind == 1 ? second_ : output_;
    const int64_t pixel =
        kind == 1 ? problem_.Pixel(image, y.Partner(row, y.steps - 1 + piece.band.count),
                                   piece.columns.begin)
                  : problem_.Pixel(image, row, kind ? piece.columns.begin : piece.columns.end);
    const int64_t element =
        pixel * tensor.shape[3] + int64_t{piece.groups.begin} * problem_.depth * kernels_.lanes;
    return reinterpret_cast<intptr_t>(tensor.data) + element * SizeOf(tensor.dtype);
  }

  // Leaves the sums as [row of the band][output][lane].
  void Sum(int image, const Piece& piece) {
    const Search &y = problem_.y, &x = problem_.x;
    const int lanes = kernels_.lanes, window_row = x.steps * lanes;
    const int64_t band_row = int64_t{OutputsOf(piece)} * lanes;
    const int64_t channel = int64_t{piece.groups.begin} * problem_.depth;
    const Span wanted{piece.window_rows.begin, piece.window_rows.end + piece.band.count - 1};
    const Span partners = y.SharedPartners(piece.band).Within(wanted);
    const Span steps = x.StepsOnMap(piece.columns);
    if (partners.size() < wanted.size() || steps.size() < x.steps) {
      std::fill_n(sums_.data(), piece.band.count * band_row, P{});
    }
    RowProducts<P> products{};
    products.groups = piece.groups.size();
    products.depth = problem_.depth;
    products.steps = steps.size();
    products.dilation = x.dilation;
    products.second_stride = tiling_.stride;
    products.partner = x.Partner(piece.columns.begin, steps.begin);
    products.width = x.size;
    products.scale = problem_.scale;
    // The band's next row meets the same partner one row earlier in its window.
    products.row_stride = band_row - window_row;
    products.group_stride = piece.window_rows.size() * window_row;
    for (int s = partners.begin; s < partners.end; ++s) {
      const int ahead = s - piece.window_rows.begin;
      const Span rows =
          Span{0, piece.band.count}.Within({ahead - piece.window_rows.size() + 1, ahead + 1});
      products.rows = rows.size();
      products.firsts = firsts_.data() + (channel * kBandRows + rows.begin) * lanes;
      products.seconds = KeptRow(y.Partner(piece.band.first, s)) + channel * tiling_.stride;
      products.sums = sums_.data() + rows.begin * products.row_stride + ahead * window_row +
                      steps.begin * lanes;
      products.upcoming = Upcoming(image, piece, s - partners.begin);
      kernels_.multiply(products);
    }
  }

  void WriteSums(int image, const Piece& piece) {
    const int outputs = OutputsOf(piece), lanes = kernels_.lanes;
    const int64_t length = int64_t{outputs} * lanes;
    const int first_output =
        piece.groups.begin * problem_.window() + piece.window_rows.begin * problem_.x.steps;
    for (int r = 0; r < piece.band.count; ++r) {
      void* sums = sums_.data() + r * length;
      if (SizeOf(problem_.dtype) != sizeof(P)) {
        sums = writer_.Room(length);
        convert_.narrow(sums_.data() + r * length, sums, {1, length, 0, 0}, false);
      }
      const int row = piece.band.first + r * problem_.y.dilation;
      const int64_t start = problem_.Pixel(image, row, piece.columns.begin) * problem_.outputs();
      writer_.Write({sums, lanes, outputs, piece.columns.size(),
                     Advance(output_.data, problem_.dtype, start + first_output),
                     problem_.outputs()});
    }
  }

  const Problem& problem_;
  const Tiling tiling_;
  const Tensor &first_, &second_, &output_;
  const ProductKernels<P> kernels_;
  const ConvertKernels<P> convert_;
  const Transposer transpose_;
  TransposingWriter writer_;
  // The first pixel of the row that each slot of `seconds_` holds.
  std::vector<int64_t> kept_;
  Scratch<P> seconds_, firsts_, sums_, widened_;
};

}  // namespace

template <class P>
void Correlate(const Op& op, const Operands& inputs, const Tensor& output, const ThreadPool& pool) {
  const Problem problem(op, inputs);
  const Tiling tiling(problem);
  const int64_t allowed = kScratchBytes + 2 * inputs[kFeatures1].bytes() + output.bytes();
  const ThreadPool workers =
      pool.For(WorkOf(problem))
          .Limited(allowed / (tiling.kept_rows * tiling.row_elements * sizeof(P)));
  PerWorker<std::optional<BandWriter<P>>> writers(workers);
  const int64_t bands = problem.y.Blocks(tiling.band_rows);
  // A run starts by transposing a whole window of rows, so runs are few.
  const int64_t tasks = problem.images * bands, length = CeilDiv(tasks, 4 * workers.threads());
  workers.ParallelFor(CeilDiv(tasks, length), [&](int64_t run, int worker) {
    std::optional<BandWriter<P>>& writer = writers[worker];
    if (!writer) writer.emplace(problem, inputs, output);
    for (int64_t task = run * length; task < Min((run + 1) * length, tasks); ++task) {
      const Search::Block band = problem.y.BlockAt(task % bands, tiling.band_rows);
      if (band.count) writer->Write(task / bands, band);
    }
  });
}

template void Correlate<float>(const Op&, const Operands&, const Tensor&, const ThreadPool&);
template void Correlate<double>(const Op&, const Operands&, const Tensor&, const ThreadPool&);

}  // namespace tf_roiops::correlation::cpu
