// Pastes masks on the CPU. Each mask has its own image in the output, and a task owns a band of
// rows in one such image.
//
// Take a mask of 28 x 28 in the box (0, 0, 280, 280), and a band that has row 12 of the image:
//
// 1. The task clears the band. Rows that miss the box get streaming stores. The
//    others get ordinary stores, and so are in cache for step 4.
// 2. StartBox works out, once for the box, which two columns of the mask each column of the image
//    blends.
// 3. The centre of row 12 lies at 12.5 * 0.1 - 0.5 = 0.75 in the mask, between its rows 0 and 1.
//    ResizedRow resizes those two rows to the box's width. It keeps them, since rows 5 to 14 of the
//    image all lie between the same two.
// 4. The inner loop blends them with the weights 0.25 and 0.75, and writes either the values or
//    whether they reach the threshold.
#include "cc/cpu/run.h"

#include <cstring>

#include "cc/core/error.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/memory.h"
#include "cc/cpu/simd/convert.h"
#include "cc/masks/core/problem.h"
#include "cc/masks/cpu/simd/rows.h"

namespace tf_roiops::masks::cpu {
namespace {

constexpr int64_t kBandBytes = 256 << 10;

// Those of `pixels` that the mask reaches.
template <class P>
Span Reached(const PastedAxis<P>& axis, Span pixels) {
  return {FirstWhere(pixels, [&](int pixel) { return !axis.IsBefore(pixel); }),
          FirstWhere(pixels, [&](int pixel) { return axis.IsAfter(pixel); })};
}

// One for each run of tasks.
template <class P>
class Painter {
 public:
  Painter(const Problem& problem, const Tensor& output) : problem_(problem), output_(output) {}

  void Paint(int64_t index, Span band) {
    const PastedBox<P> box = problem_.BoxAt<P>(index);
    const int64_t width = problem_.image_size[kX];
    const auto pixel = [&](int y, int x) {
      return Advance(output_.data, output_.dtype,
                     (index * problem_.image_size[kY] + y) * width + x);
    };
    const Span ys = box.has_area ? Reached(box.axis[kY], band) : Span{};
    const auto fill = [&](int top, int bottom, bool is_final) {
      const int64_t bytes = (bottom - top) * width * SizeOf(output_.dtype);
      if (is_final) return ClearPart(pixel(top, 0), bytes, output_.bytes());
      std::memset(pixel(top, 0), 0, bytes);
    };
    if (ys.empty()) return fill(band.begin, band.end, true);
    fill(band.begin, ys.begin, true);
    fill(ys.end, band.end, true);
    fill(ys.begin, ys.end, false);
    if (index != index_) StartBox(index, box.axis[kX]);
    for (int y = ys.begin; y < ys.end && !xs_.empty(); ++y) {
      const auto taps = box.axis[kY].Taps(y);
      const RowPair<P> pair{{ResizedRow(taps.offset[0]), ResizedRow(taps.offset[1])},
                            {taps.weight[0], taps.weight[1]},
                            xs_.size()};
      if (problem_.thresholded) {
        kernels_.compare(pair, problem_.threshold, static_cast<uint8_t*>(pixel(y, xs_.begin)));
      } else {
        kernels_.blend(pair, pixel(y, xs_.begin));
      }
    }
  }

 private:
  void StartBox(int64_t index, const PastedAxis<P>& axis) {
    index_ = index;
    xs_ = Reached(axis, {0, problem_.image_size[kX]});
    columns_.clear();
    for (int x = xs_.begin; x < xs_.end; ++x) columns_.push_back(axis.Taps(x));
    pitch_ = columns_.size() + kWidestVector;
    resized_.assign(3 * pitch_, 0);
    resized_rows_[0] = resized_rows_[1] = -1;
  }

  // Returns a row of the mask, resized to the box's width. Row -1 is off the mask, and is zeros.
  // The latest odd row and the latest even row are kept.
  const P* ResizedRow(int row) {
    if (row < 0) return resized_.data() + 2 * pitch_;
    P* resized = resized_.data() + row % 2 * pitch_;
    if (resized_rows_[row % 2] == row) return resized;
    resized_rows_[row % 2] = row;
    const int64_t width = problem_.mask_size[kX],
                  start = (index_ * problem_.mask_size[kY] + row) * width;
    // A column off the mask is -1 too, and reads the zero that is kept before the row.
    P* pixels = mask_row_.data() + 1;
    convert_.widen({Advance(problem_.masks, problem_.dtype, start),
                    Advance(problem_.masks, problem_.dtype, start + width)},
                   pixels, {1, width, 0, 0});
    for (size_t x = 0; x < columns_.size(); ++x) {
      const auto& taps = columns_[x];
      resized[x] =
          pixels[taps.offset[0]] * taps.weight[0] + pixels[taps.offset[1]] * taps.weight[1];
    }
    return resized;
  }

  const Problem& problem_;
  const Tensor& output_;
  const RowKernels<P> kernels_ = ActiveMicrokernels<RowKernels<P>>(problem_.dtype);
  const ConvertKernels<P> convert_ = ActiveMicrokernels<ConvertKernels<P>>(problem_.dtype);
  std::vector<P> mask_row_ = std::vector<P>(1 + problem_.mask_size[kX]), resized_;
  // These describe the box that is being pasted.
  int64_t index_ = -1, pitch_ = 0;
  Span xs_{};
  std::vector<AxisTaps<OneLane<P>, 2>> columns_;
  int resized_rows_[2];
};

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  const Tensor& output = results[kPasted];
  if (!output.bytes()) return;
  const Problem problem(op, inputs);
  for (int64_t index = 0; index < problem.count; ++index) {
    if (!problem.BoxAt<P>(index).bad) continue;
    const P* row = inputs[kBoxes].as<P>() + 4 * index;
    Refuse("box ", index, " has coordinates (", row[0], ", ", row[1], ", ", row[2], ", ", row[3],
           "), expected finite numbers within 2^30 of the origin");
  }
  const int height = problem.image_size[kY];
  const int rows =
      Min<int64_t>(CeilDiv(kBandBytes, problem.image_size[kX] * SizeOf(output.dtype)), height);
  const int64_t bands = CeilDiv(height, rows);
  pool.For(output.bytes()).ParallelRuns(problem.count * bands, [&](int64_t task, int64_t end, int) {
    Painter<P> painter(problem, output);
    for (; task < end; ++task) {
      const int top = task % bands * rows;
      painter.Paint(task / bands, {top, Min(top + rows, height)});
    }
  });
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, {ByPrecision<RunAs<float>, RunAs<double>>});
}

}  // namespace
}  // namespace tf_roiops::masks::cpu
