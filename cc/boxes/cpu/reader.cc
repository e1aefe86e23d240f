#include "cc/boxes/cpu/reader.h"

#include <algorithm>

#include "cc/cpu/transpose.h"

namespace tf_roiops::boxes::cpu {
namespace {

constexpr int64_t kRepackBytes = 12 << 20;

// How many elements of each cell's plane are transposed at a time.
constexpr int64_t kRepackRun = 1024;

// Repacking is one transpose. The matrix has a row for each pixel and channel, and a column for
// each cell.
void Repack(const BoxProblem& problem, const void* image, Span cell_rows, int64_t plane,
            void* packed, const ThreadPool& pool) {
  const DType dtype = problem.map_dtype;
  const int cells = cell_rows.size() * problem.cells[kX];
  const void* from = Advance(image, dtype, cell_rows.begin * problem.cells[kX]);
  const Transposer transpose = TransposerFor(dtype);
  pool.ParallelRuns(CeilDiv(plane, kRepackRun), [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin * kRepackRun; row < end * kRepackRun; row += kRepackRun) {
      transpose({Advance(from, dtype, row * problem.cell_count()), problem.cell_count(),
                 int(Min(kRepackRun, plane - row)), cells, Advance(packed, dtype, row),
                 OddStride(plane)});
    }
  });
}

// Pools the boxes of one image from copies of as many rows of cells as fit the scratch limit.
template <class P>
void ReadRepacked(const BoxCall<P>& call, const int* order, int64_t count, int rows_per_pass,
                  bool may_split, Scratch<char>& scratch, const BoxVisitor& visit) {
  const BoxProblem& problem = call.problem;
  const int* size = problem.maps[0].size;
  const int64_t pixels = int64_t{size[kY]} * size[kX], element = SizeOf(problem.map_dtype);
  const void* image = call.Image(0, call.boxes[order[0]].image).data;
  for (int top = 0; top < problem.cells[kY]; top += rows_per_pass) {
    const Span cell_rows{top, Min(top + rows_per_pass, problem.cells[kY])};
    const int64_t plane = pixels * problem.channels, stride = OddStride(plane);
    const int64_t bytes = cell_rows.size() * problem.cells[kX] * stride * element;
    char* packed = scratch.Reserve(bytes);
    PrepareToWrite(packed, bytes, call.pool);
    Repack(problem, image, cell_rows, plane, packed, call.pool.For(bytes));
    const Layout layout{{{0, size[kY]}, {0, size[kX]}},
                        {int64_t{size[kX]} * problem.channels, problem.channels},
                        {problem.cells[kX] * stride, stride},
                        1,
                        top};
    call.ForEachBox(order, count, problem.BinsOf(kY, cell_rows), may_split,
                    [&](int box, Span rows, int worker) {
                      visit(box, rows, {packed, packed + bytes}, layout, worker);
                    });
  }
}

}  // namespace

template <class P>
void ReadBoxes(const BoxCall<P>& call, bool may_split, const BoxVisitor& visit) {
  const BoxProblem& problem = call.problem;
  const std::vector<int> order = call.SpatialOrder();
  if (order.empty()) return;
  const int64_t image_size = problem.ImageStart(0, 1);
  const int64_t cell_row_bytes =
      problem.cells[kX] * OddStride(image_size / problem.cell_count()) * SizeOf(problem.map_dtype);
  const bool repack = problem.cell_count() > 1 && problem.class_channels() > 1 && image_size > 0 &&
                      cell_row_bytes <= kRepackBytes &&
                      call.work > double(image_size) * problem.images;
  if (!repack) {
    call.ForEachBox(order.data(), order.size(), {0, problem.bins[kY]}, may_split,
                    [&](int index, Span rows, int worker) {
                      const Box<P>& box = call.boxes[index];
                      visit(index, rows, call.Image(box.level, box.image),
                            call.TensorLayout(box.level), worker);
                    });
    return;
  }
  Scratch<char> scratch;
  const int rows_per_pass = Min<int64_t>(kRepackBytes / cell_row_bytes, problem.cells[kY]);
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::find_if(first, order.end(), [&](int index) {
      return call.boxes[index].image != call.boxes[*first].image;
    });
    ReadRepacked(call, &*first, last - first, rows_per_pass, may_split, scratch, visit);
    first = last;
  }
}

template void ReadBoxes(const BoxCall<float>&, bool, const BoxVisitor&);
template void ReadBoxes(const BoxCall<double>&, bool, const BoxVisitor&);

}  // namespace tf_roiops::boxes::cpu
