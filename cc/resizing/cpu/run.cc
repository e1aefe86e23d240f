// Resizes on the CPU. One pass serves every mode, and the gradient too: each axis is a list of taps
// for every output pixel, and the gradient's lists are those lists transposed. So nothing is
// scattered. A task owns a tile of the output, and makes it in two steps.
//
// Take a map of 100 x 100 x 3 that becomes 400 x 400, and the tile of output rows 0 to 59:
//
// 1. Along rows. The tile reads input rows 0 to 15, and each gets its new width. A pixel of 3
//    channels would leave most of a vector empty, so the 16 rows are interleaved first. That makes
//    them one row whose pixels have 48 channels. They are separated again afterwards.
// 2. Across rows. Each output row is a weighted sum of two of those 16, which are still in cache.
//    Here a row is just 1,200 numbers, whatever its channels.
//
// The step along rows costs more, so plan.h puts it on the side that has fewer rows. In a volume,
// the step across rows blends over depth and height at once.
#include "cc/cpu/run.h"

#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/memory.h"
#include "cc/resizing/cpu/plan.h"

namespace tf_roiops::resizing::cpu {
namespace {

// Interleaved rows are worked on in pieces of about so many elements, which stay in the first
// cache.
constexpr int kInterleavedPiece = 192;

// Rows in a tensor or in scratch memory. Row r starts at element r * stride, with pixel `first`.
struct Rows {
  void* data;
  const void* end;
  DType dtype;
  int64_t stride;
  int first;

  void* At(int64_t element) const { return Advance(data, dtype, element); }
};

// One for each worker.
template <class P>
class TileWriter {
 public:
  TileWriter(const Problem<P>& problem, const AxisTaps<P>* axes, const Plan& plan)
      : problem_(problem), axes_(axes), plan_(plan), channels_(problem.channels) {}

  void Write(int64_t image, const RowBox& box, Span columns) {
    if (!(box == box_)) across_.Build(problem_, axes_, box, plan_.order == Order::kAlongFirst);
    box_ = box;
    const Rows from = RowsOf(problem_.from, problem_.from_size, image);
    const Rows to = RowsOf(problem_.to, problem_.to_size, image);
    if (plan_.order == Order::kAcrossOnly) {
      // The sums are numbered by their place in `rows`, and only adjacent rows share a call.
      for (int first = 0; first < across_.count(); first += box.along[kHeight].size()) {
        Rows part = to;
        part.data = to.At((across_.rows[first] - first) * to.stride);
        Across(outer_.blend_through, from, part, columns,
               {first, first + box.along[kHeight].size()});
      }
    } else if (plan_.order == Order::kAlongFirst) {
      const Rows between = RowsBetween(columns);
      Along(from, between, columns);
      Across(outer_.blend_to, between, to, columns, {0, across_.count()});
    } else {
      const Span read = axes_[kWidth].Read(columns);
      const Rows between = RowsBetween(read);
      if (!read.empty()) Across(outer_.blend_from, from, between, read, {0, across_.count()});
      Along(between, to, columns);
    }
  }

 private:
  using BlendKernel = void (*)(const Blend<P>&);

  Rows RowsOf(const Tensor& tensor, const int* size, int64_t image) const {
    const int64_t row = size[kWidth] * channels_;
    return {Advance(tensor.data, tensor.dtype, image * size[kDepth] * size[kHeight] * row),
            Advance(tensor.data, tensor.dtype, tensor.shape.elements()), tensor.dtype, row, 0};
  }

  Rows RowsBetween(Span columns) {
    const int64_t stride = OddStride(columns.size() * channels_);
    const int64_t elements = across_.rows.size() * stride + kWidestVector;
    P* data = between_.Reserve(elements);
    return {data, data + elements, PrecisionFor(problem_.to.dtype), stride, columns.begin};
  }

  int64_t Offset(const Rows& rows, int column) const { return (column - rows.first) * channels_; }

  // Short runs are streamed only if each is whole cache lines.
  bool Streams(const Rows& to, const void* start, int64_t length, int64_t stride) const {
    if (to.data == between_.data()) return false;
    const int64_t size = SizeOf(to.dtype);
    return length * size >= 1024 ? IsWorthStreaming(nullptr, output_bytes_, 0)
                                 : IsWorthStreaming(start, output_bytes_, (length | stride) * size);
  }

  void Across(BlendKernel kernel, const Rows& from, const Rows& to, Span columns, Span sums) const {
    void* start = to.At(Offset(to, columns.begin));
    const int64_t length = columns.size() * channels_;
    kernel({&across_.sums[1 + sums.begin],
            sums.size(),
            across_.taps.data(),
            length,
            {from.At(Offset(from, columns.begin)), from.end},
            {from.stride, 0},
            start,
            {to.stride, 0},
            Streams(to, start, length, to.stride)});
  }

  // Gives the rows of the tile their new width. One side is a tensor, whose rows are those of
  // `across_.rows`. The other is scratch memory, whose rows are numbered from 0.
  void Along(const Rows& from, const Rows& to, Span columns) {
    const bool first_step = plan_.order == Order::kAlongFirst;
    const auto start = [&](const Rows& rows, bool in_tensor, int row, int column) {
      return (in_tensor ? across_.rows[row] : row) * rows.stride + Offset(rows, column);
    };
    const int count = across_.rows.size();
    const AxisTaps<P>& axis = axes_[kWidth];
    for (int row = 0; !plan_.interleaved && row < count; ++row) {
      void* output = to.At(start(to, !first_step, row, columns.begin));
      (first_step ? outer_.blend_from
                  : outer_.blend_to)({&axis.sums[1 + columns.begin],
                                      columns.size(),
                                      axis.taps.data(),
                                      channels_,
                                      {from.At(start(from, first_step, row, from.first)), from.end},
                                      {channels_, from.first},
                                      output,
                                      {channels_, columns.begin},
                                      Streams(to, output, channels_, channels_)});
    }
    if (!plan_.interleaved) return;
    const int64_t pixel = kGroup * channels_;
    const int64_t longer = Max(problem_.from_size[kWidth], problem_.to_size[kWidth]) * channels_;
    const int piece =
        RoundUp(CeilDiv(int64_t{kInterleavedPiece} * problem_.to_size[kWidth], longer), kGroup);
    P* sums = interleaved_sums_.Reserve((piece + kGroup) * pixel);
    for (int begin = columns.begin; begin < columns.end; begin += piece) {
      const Span part{begin, Min(begin + piece, columns.end)}, read = axis.Read(part);
      P* pixels = interleaved_.Reserve((read.size() + kGroup) * pixel);
      for (int row = 0; row < count; row += kGroup) {
        const int rows = Min(kGroup, count - row);
        int64_t starts[kGroup];
        for (int i = 0; i < rows; ++i) starts[i] = start(from, first_step, row + i, read.begin);
        if (!read.empty()) {
          (first_step ? outer_ : inner_)
              .interleave({from.data, from.end},
                          {starts, rows, int(read.size() * channels_), pixels});
        }
        inner_.blend_through({&axis.sums[1 + begin],
                              part.size(),
                              axis.taps.data(),
                              pixel,
                              {pixels, nullptr},
                              {pixel, read.begin},
                              sums,
                              {pixel, begin},
                              false});
        for (int i = 0; i < rows; ++i) starts[i] = start(to, !first_step, row + i, begin);
        (first_step ? inner_ : outer_)
            .deinterleave(to.data, {starts, rows, int(part.size() * channels_), sums});
      }
    }
  }

  const Problem<P>& problem_;
  const AxisTaps<P>* axes_;
  const Plan& plan_;
  const int64_t channels_, output_bytes_ = problem_.to.bytes();
  // For the tensors, and for scratch memory.
  const BlendKernels<P> outer_ = ActiveMicrokernels<BlendKernels<P>>(problem_.from.dtype);
  const BlendKernels<P> inner_ =
      ActiveMicrokernels<BlendKernels<P>>(PrecisionFor(problem_.to.dtype));
  // The latest tile's. The next tile often has the same rows.
  RowBox box_{};
  RowTaps<P> across_;
  Scratch<P> between_, interleaved_, interleaved_sums_;
};

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& given) {
  const Problem<P> problem(op, inputs, results);
  if (!problem.to.bytes()) return;
  if (!problem.from.bytes()) return FillWithZeros(problem.to.data, problem.to.bytes(), given);
  const AxisTaps<P> axes[] = {{problem.rules[kDepth], problem.backward},
                              {problem.rules[kHeight], problem.backward},
                              {problem.rules[kWidth], problem.backward}};
  const Plan plan(problem, axes);
  int64_t tiles = CeilDiv(problem.images, plan.images);
  for (int axis = 0; axis < kAxes; ++axis) tiles *= CeilDiv(problem.to_size[axis], plan.size[axis]);
  const ThreadPool pool = given.For(4 * plan.cycles * problem.images);
  PerWorker<std::optional<TileWriter<P>>> writers(pool);
  pool.ParallelRuns(tiles, [&](int64_t tile, int64_t end, int worker) {
    if (!writers[worker]) writers[worker].emplace(problem, axes, plan);
    for (; tile < end; ++tile) {
      Span spans[kAxes];
      int64_t rest = tile;
      for (const int axis : {kWidth, kHeight, kDepth}) {
        const int64_t count = CeilDiv(problem.to_size[axis], plan.size[axis]);
        const int begin = rest % count * plan.size[axis];
        spans[axis] = {begin, Min(begin + plan.size[axis], problem.to_size[axis])};
        rest /= count;
      }
      const int64_t image = rest * plan.images;
      const int images = Min<int64_t>(plan.images, problem.images - image);
      writers[worker]->Write(image, {images, {spans[kDepth], spans[kHeight]}}, spans[kWidth]);
    }
  });
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, {ByPrecision<RunAs<float>, RunAs<double>>});
}

}  // namespace
}  // namespace tf_roiops::resizing::cpu
