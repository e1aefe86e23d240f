// A maximum's backward pass has no stored winners here either, and searches again.
#include "cc/boxes/cuda/thread.h"
#include "cc/cuda/atomic_scatter.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::boxes::cuda {
namespace {

using testing::Images;

struct ObviousKernel {
  BoxProblem problem;
  bool channels_first;
  const float* grad;
  float *output, *offsets, *features[kMaxLevels];

  void operator()(int64_t thread) const {
    const auto [index, channel, i, j] =
        Images{problem.channels, problem.bins[kY], problem.bins[kX], channels_first}.Of(thread);
    const Box<float> box = ReadBox<float>(problem, nullptr, index);
    if (output) output[thread] = 0;
    if (!box.good()) return;
    const Level& level = problem.maps[box.level];
    const Images map{int(problem.map_channels()), level.size[kY], level.size[kX], channels_first};
    const int input = (channel * problem.cells[kY] + problem.CellOf(kY, i)) * problem.cells[kX] +
                      problem.CellOf(kX, j);
    const auto corners = [&](const Lerp<float>& y, const Lerp<float>& x, auto visit) {
      for (int corner = 0; corner < (problem.takes_whole_pixels() ? 1 : 4); ++corner) {
        visit(map.At({box.image, input, y.pixel[corner / 2], x.pixel[corner % 2]}), corner / 2,
              corner % 2);
      }
    };
    const auto read = [&](const Lerp<float>& y, const float* rows, const Lerp<float>& x,
                          const float* columns) {
      float value = 0;
      corners(y, x, [&](int64_t at, int row, int column) {
        value += rows[row] * columns[column] * static_cast<const float*>(level.features)[at];
      });
      return value;
    };
    const auto spread = [&](const Lerp<float>& y, const Lerp<float>& x, float share) {
      corners(y, x, [&](int64_t at, int row, int column) {
        if (features[0])
          AddAtomically(features[box.level] + at, y.weight[row] * x.weight[column] * share);
      });
    };

    const int64_t offset_at = OffsetIndex(problem, index, i, j, channel / problem.class_channels());
    float offset[2] = {}, result = 0;
    if (problem.offsets) ReadOffset(problem, offset_at, offset);
    const BinAxis<float> down(problem, box, kY), across(problem, box, kX);
    bool any = false;
    Lerp<float> best_y{}, best_x{};
    ForEachSample(box, i, j, offset, [&](const Lerp<float>& y, const Lerp<float>& x, float weight) {
      if (problem.maximum) {
        const float value = read(y, y.weight, x, x.weight);
        if (!any || value > result) result = value, best_y = y, best_x = x;
        any = true;
      } else if (output) {
        result += weight * read(y, y.weight, x, x.weight);
      } else {
        const float share = weight * grad[thread];
        spread(y, x, share);
        if (!offsets) return;
        AddAtomically(offsets + offset_at,
                      across.offset_gain() * share * read(y, y.weight, x, x.slope));
        AddAtomically(offsets + offset_at + 1,
                      down.offset_gain() * share * read(y, y.slope, x, x.weight));
      }
    });
    if (output) output[thread] = result;
    if (grad && any) spread(best_y, best_x, grad[thread]);
  }

  template <class Visit>
  void ForEachSample(const Box<float>& box, int i, int j, const float* offset, Visit visit) const {
    const int* size = problem.maps[box.level].size;
    if (problem.kind == BoxKind::kRoiAlignRotated) {
      const RotatedBins<float> bins(problem, box);
      const Comb<float> rows = bins.Bin(kY, i), columns = bins.Bin(kX, j);
      return bins.ForEachSample(rows, columns, {0, size[kY]}, {0, size[kX]},
                                [&](const Lerp<float>& y, const Lerp<float>& x) {
                                  visit(y, x, rows.weight * columns.weight);
                                });
    }
    const Comb<float> rows = BinAxis<float>(problem, box, kY).Bin(i, offset[1]);
    const Comb<float> columns = BinAxis<float>(problem, box, kX).Bin(j, offset[0]);
    const Span ps = problem.maximum ? rows.Candidates() : rows.inside;
    const Span qs = problem.maximum ? columns.Candidates() : columns.inside;
    for (int p = ps.begin; p < ps.end; ++p) {
      for (int q = qs.begin; q < qs.end; ++q) {
        const bool inside = rows.inside.Contains(p) && columns.inside.Contains(q);
        visit(inside ? LerpClamped(rows.Position(p), size[kY]) : Lerp<float>{},
              LerpClamped(columns.Position(q), size[kX]), rows.weight * columns.weight);
      }
    }
  }
};

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool channels_first) {
  const BoxProblem problem = MakeProblem(op.options<BoxOptions>(), inputs);
  ObviousKernel kernel{problem,
                       channels_first,
                       inputs[kGrad].as<float>(),
                       results[kOutput].as<float>(),
                       results[kOffsets].as<float>(),
                       {}};
  int level = 0;
  for (const Tensor& map : results.All(kFeatures)) kernel.features[level++] = map.as<float>();
  for (const Tensor& result : results.tensors) {
    if (op.is_gradient()) Launch(device, result.shape.elements(), Zero<float>{result.as<float>()});
  }
  Launch(device, problem.BinStart(problem.padded_count, 0, 0), kernel);
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::boxes::cuda
