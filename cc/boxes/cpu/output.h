// Where a forward pass writes its bins, always with channels last. That is the output itself or,
// under channels_first, scratch memory that is transposed into the output while it is still in
// cache.
#pragma once

#include <optional>

#include "cc/boxes/cpu/call.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::boxes::cpu {

template <class P>
class BoxOutput {
 public:
  BoxOutput(const BoxCall<P>& call, const Tensor& output, bool channels_first)
      : problem_(call.problem),
        output_(output),
        transposes_(channels_first && Min(problem_.channels, problem_.bin_count()) > 1),
        streams_(!transposes_ && call.ShouldStream(output.data)),
        writers_(call.pool) {}

  bool streams() const { return streams_; }

  // Calls fill(some rows, bin) until it has covered `rows`. bin(i, j) returns where to write that
  // bin.
  template <class Fill>
  void Write(int box, Span rows, int worker, Fill fill) {
    const DType dtype = problem_.dtype;
    const int width = problem_.bins[kX];
    const int64_t row_size = problem_.BinStart(0, 1, 0);
    const int most =
        transposes_ ? Max<int64_t>(kRoomBytes / SizeOf(dtype) / row_size, 1) : rows.size();
    std::optional<TransposingWriter>& writer = writers_[worker];
    if (transposes_ && !writer) writer.emplace(dtype, output_.bytes());
    void* start = Advance(output_.data, dtype, problem_.BinStart(box, 0, 0));
    for (int top = rows.begin; top < rows.end; top += most) {
      const Span some{top, Min(top + most, rows.end)};
      void* room =
          writer ? writer->Room(some.size() * row_size) : Advance(start, dtype, top * row_size);
      fill(some,
           [&](int i, int j) { return Advance(room, dtype, problem_.BinStart(0, i - top, j)); });
      if (!writer) continue;
      writer->Write({room, problem_.channels, some.size() * width, problem_.channels,
                     Advance(start, dtype, top * width), problem_.bin_count()});
    }
  }

 private:
  static constexpr int64_t kRoomBytes = 1 << 20;

  const BoxProblem& problem_;
  const Tensor& output_;
  const bool transposes_, streams_;
  PerWorker<std::optional<TransposingWriter>> writers_;
};

}  // namespace tf_roiops::boxes::cpu
