#include "cc/cpu/transpose.h"

#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/memory.h"

namespace tf_roiops::cpu {
namespace {

// A tile stays in the second-level cache, and reaches memory in runs of this length.
constexpr int64_t kTileBytes = 256 << 10, kRunBytes = 1024;

template <class P>
TransposeKernels<P> Kernels(DType dtype) {
  return ActiveMicrokernels<TransposeKernels<P>>(dtype);
}

}  // namespace

Transposer TransposerFor(DType dtype) {
  return dtype == DType::kFloat64 ? Kernels<double>(dtype).transpose
                                  : Kernels<float>(dtype).transpose;
}

TransposingWriter::TransposingWriter(DType dtype, int64_t bytes)
    : dtype_(dtype),
      transpose_(TransposerFor(dtype)),
      stream_(IsWorthStreaming(nullptr, bytes, 0) ? Kernels<float>(DType::kFloat32).stream
                                                  : nullptr) {}

void TransposingWriter::Write(const MatrixCopy& piece) {
  if (!stream_ || Min(piece.rows, piece.columns) <= 4) return transpose_(piece);
  const int64_t element = SizeOf(dtype_), run_bytes = piece.rows * element;
  const int most = RoundUp(CeilDiv(kTileBytes, run_bytes), kWidestVector);
  const bool adjacent = piece.to_stride == piece.rows;
  char* staged = staged_.Reserve(Min(most, piece.columns) * run_bytes);
  for (int first = 0; first < piece.columns; first += most) {
    const int count = Min(most, piece.columns - first);
    transpose_({Advance(piece.from, dtype_, first), piece.from_stride, piece.rows, count, staged,
                piece.rows});
    for (int run = 0; run < (adjacent ? 1 : count); ++run) {
      stream_(staged + run * run_bytes, Advance(piece.to, dtype_, (first + run) * piece.to_stride),
              adjacent ? count * run_bytes : run_bytes);
    }
  }
}

void Transpose(const Transposition& copy, const ThreadPool& pool) {
  const int64_t element = SizeOf(copy.dtype), bytes = copy.elements() * element;
  const auto side = [&](int64_t size, int64_t most) {
    return Min(size, RoundUp(CeilDiv(size, CeilDiv(size, most)), kCacheLine / element));
  };
  const int64_t height = side(copy.rows, Max<int64_t>(kRunBytes / element, 4096 / copy.columns));
  const int64_t width = side(copy.columns, kTileBytes / element / height);
  const int64_t down = CeilDiv(copy.rows, height), across = CeilDiv(copy.columns, width);
  pool.For(bytes).ParallelRuns(copy.images * copy.parts * down * across, [&](int64_t begin,
                                                                             int64_t end, int) {
    TransposingWriter writer(copy.dtype, bytes);
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t column = tile % across * width, row = tile / across % down * height;
      const int64_t part = tile / across / down % copy.parts;
      const int64_t image = tile / across / down / copy.parts;
      const int64_t from = ((image * copy.rows + row) * copy.parts + part) * copy.columns + column;
      const int64_t to = ((image * copy.columns + column) * copy.parts + part) * copy.rows + row;
      writer.Write({Advance(copy.from, copy.dtype, from), copy.parts * copy.columns,
                    int(Min(height, copy.rows - row)), int(Min(width, copy.columns - column)),
                    Advance(copy.to, copy.dtype, to), copy.parts * copy.rows});
    }
  });
}

void TransposePixels(const Transposition& copy, ChannelsGo direction,
                     const std::vector<PixelRun>& runs, const ThreadPool& pool) {
  const Transposer transpose = TransposerFor(copy.dtype);
  const bool to_last = direction == ChannelsGo::kLast;
  const int64_t channels = to_last ? copy.rows : copy.columns,
                pixels = to_last ? copy.columns : copy.rows;
  // A run costs at least a line of the cache for each channel.
  const double bytes = double(runs.size()) * channels * kCacheLine;
  pool.For(bytes).ParallelRuns(runs.size(), [&](int64_t begin, int64_t end, int) {
    for (const PixelRun* run = runs.data() + begin; run != runs.data() + end; ++run) {
      const int64_t image = run->image * channels * pixels;
      const int64_t in_plane = image + run->first, in_pixels = image + run->first * channels;
      const void* from = Advance(copy.from, copy.dtype, to_last ? in_plane : in_pixels);
      void* to = Advance(copy.to, copy.dtype, to_last ? in_pixels : in_plane);
      transpose(to_last ? MatrixCopy{from, pixels, int(channels), int(run->count), to, channels}
                        : MatrixCopy{from, channels, int(run->count), int(channels), to, pixels});
    }
  });
}

}  // namespace tf_roiops::cpu
