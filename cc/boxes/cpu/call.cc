#include "cc/boxes/cpu/call.h"

#include <algorithm>
#include <cstring>
#include <iomanip>

#include "cc/core/error.h"

namespace tf_roiops::boxes::cpu {
namespace {

[[noreturn]] void RefuseCounts(const BoxProblem& problem) {
  double sum = 0;
  const int most = RealBoxCount(problem);
  for (int image = 0; image < problem.images; ++image) {
    const int64_t count = problem.boxes_per_image[image];
    if (count < 0 || (problem.rows_per_image && count > most)) {
      Refuse("boxes_per_image[", image, "] must be from 0 to ", most, ", got ", count);
    }
    sum += count;
  }
  Refuse(std::setprecision(18), "boxes_per_image must sum to the ", most, " boxes, got ", sum);
}

template <class P>
[[noreturn]] void RefuseBox(const BoxProblem& problem, const int* ends, int index, BoxState state) {
  std::ostringstream box;
  box << "box " << index;
  if (problem.rows_per_image) {
    box << " (row " << index % problem.rows_per_image << " of image "
        << index / problem.rows_per_image << ")";
  }
  if (state == BoxState::kBadImage) {
    Refuse(box.str(), " has image index ", std::setprecision(10), ImageOf<P>(problem, ends, index),
           ", expected a whole number in [0, ", problem.images, "), or -1 for padding");
  }
  if (state == BoxState::kBadLevel) {
    Refuse(box.str(), " has level ", problem.box_levels[index], ", expected levels in [0, ",
           problem.levels, ")");
  }
  const P* coordinates = CoordinatesOf<P>(problem, index);
  for (int column = 0; column < problem.columns - problem.index_column; ++column) {
    box << (column ? ", " : " has coordinates (") << coordinates[column];
  }
  Refuse(box.str(), "), expected finite numbers within 2^20 map pixels of the origin");
}

template <class P>
double WorkOf(const BoxProblem& problem, const Box<P>& box) {
  // Finding a tap costs about as much as streaming 32 channels through it.
  double work = problem.channels + 32.0 * problem.classes;
  for (const int axis : {kY, kX}) {
    const double pixels =
        Min<double>(std::fabs(box.extent[axis]), problem.maps[box.level].size[axis]);
    const double fixed = double(problem.samples[axis]) * problem.bins[axis];
    work *= fixed ? 2 * fixed : pixels + 2 * problem.bins[axis];
  }
  return work;
}

}  // namespace

template <class P>
BoxCall<P>::BoxCall(const BoxProblem& call, const ThreadPool& lent)
    : problem(call), kernels{call.map_dtype}, pool(lent) {
  std::vector<int> ends(problem.boxes_per_image.present ? problem.images : 0);
  if (problem.boxes_per_image.present && !SumCounts(problem, ends.data())) RefuseCounts(problem);
  boxes.reserve(problem.padded_count);
  for (int index = 0; index < problem.padded_count; ++index) {
    const Box<P>& box = boxes.emplace_back(ReadBox<P>(problem, ends.data(), index));
    if (box.bad()) RefuseBox<P>(problem, ends.data(), index, box.state);
    if (box.good()) work += WorkOf(problem, box);
  }
}

template <class P>
Layout BoxCall<P>::TensorLayout(int level) const {
  const int* size = problem.maps[level].size;
  return {{{0, size[kY]}, {0, size[kX]}},
          {size[kX] * problem.map_channels(), problem.map_channels()},
          {problem.cells[kX], 1},
          problem.cell_count(),
          0};
}

template <class P>
Source BoxCall<P>::Image(int level, int image) const {
  const void* features = problem.maps[level].features;
  return {Advance(features, problem.map_dtype, problem.ImageStart(level, image)),
          Advance(features, problem.map_dtype, problem.ImageStart(level, problem.images))};
}

template <class P>
Source BoxCall<P>::InOutput(const void* tensor, int64_t start) const {
  return {Advance(tensor, problem.dtype, start),
          Advance(tensor, problem.dtype, problem.BinStart(problem.padded_count, 0, 0))};
}

template <class P>
bool BoxCall<P>::ShouldStream(const void* output) const {
  const int64_t element = SizeOf(problem.dtype);
  return IsWorthStreaming(output, problem.BinStart(problem.padded_count, 0, 0) * element,
                          problem.class_channels() * element);
}

template <class P>
std::vector<int> BoxCall<P>::SpatialOrder() const {
  constexpr int kStripRows = 16;
  std::vector<std::pair<uint64_t, int>> keyed;
  keyed.reserve(boxes.size());
  for (int index = 0; index < problem.padded_count; ++index) {
    const Box<P>& box = boxes[index];
    if (!box.good()) continue;
    const auto middle = [&](int axis) {
      const P half = problem.kind == BoxKind::kRoiAlignRotated ? 0 : box.extent[axis] / 2;
      return static_cast<uint64_t>(Clamp<P>(box.start[axis] + half, 0, 0xffff));
    };
    const uint64_t strip = middle(kY) / kStripRows;
    const uint64_t along = strip % 2 ? 0xffff - middle(kX) : middle(kX);
    keyed.emplace_back(uint64_t(box.level) << 56 | uint64_t(box.image) << 32 | strip << 16 | along,
                       index);
  }
  std::sort(keyed.begin(), keyed.end());
  std::vector<int> order(keyed.size());
  for (size_t i = 0; i < keyed.size(); ++i) order[i] = keyed[i].second;
  return order;
}

template <class P>
void BoxCall<P>::ZeroPaddingRows(void* tensor, int64_t bytes_per_box) const {
  const auto padding = std::count_if(boxes.begin(), boxes.end(), [](auto& b) { return !b.good(); });
  if (!padding || !bytes_per_box) return;
  pool.For(double(padding) * bytes_per_box)
      .ParallelRuns(problem.padded_count, [&](int64_t begin, int64_t end, int) {
        for (int64_t index = begin; index < end; ++index) {
          if (boxes[index].good()) continue;
          std::memset(static_cast<char*>(tensor) + index * bytes_per_box, 0, bytes_per_box);
        }
      });
}

template <class P>
void BoxCall<P>::ForEachBox(const int* order, int64_t count, Span rows, bool may_split,
                            const std::function<void(int, Span, int)>& visit) const {
  if (!count || rows.empty()) return;
  const ThreadPool workers = pool.For(work);
  const int64_t wanted =
      may_split && workers.threads() > 1 ? CeilDiv(4 * workers.threads(), count) : 1;
  const int height = CeilDiv(rows.size(), wanted), pieces = CeilDiv(rows.size(), height);
  workers.ParallelRuns(count * pieces, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t item = begin; item < end; ++item) {
      const int top = rows.begin + item % pieces * height;
      visit(order[item / pieces], {top, Min(top + height, rows.end)}, worker);
    }
  });
}

template class BoxCall<float>;
template class BoxCall<double>;

}  // namespace tf_roiops::boxes::cpu
