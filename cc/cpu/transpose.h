// Transposes tensors between channels first and channels last.
#pragma once

#include "cc/core/channels.h"
#include "cc/cpu/buffer.h"
#include "cc/cpu/simd/transpose.h"
#include "cc/cpu/thread_pool.h"

namespace tf_roiops::cpu {

using Transposer = void (*)(const MatrixCopy& matrix);
// The Transposer uses ordinary stores, so its destination should be in cache.
Transposer TransposerFor(DType dtype);

// Transposes pieces into a tensor. If the tensor is large, each piece is transposed in cache and
// then copied out with streaming stores. Each thread needs its own writer.
class TransposingWriter {
 public:
  // `bytes` is the size of the whole tensor.
  TransposingWriter(DType dtype, int64_t bytes);

  void Write(const MatrixCopy& piece);
  // Returns memory in which to make a piece before writing it. It lasts until Room is called again.
  void* Room(int64_t elements) {
    return room_.Reserve((elements + kWidestVector) * SizeOf(dtype_));
  }

 private:
  DType dtype_;
  Transposer transpose_;
  // Null if the tensor will stay in cache.
  void (*stream_)(const void* from, void* to, int64_t bytes);
  Scratch<char> staged_, room_;
};

void Transpose(const Transposition& copy, const ThreadPool& pool);

// Adjacent pixels of one image of a map.
struct PixelRun {
  int64_t image, first, count;
};
enum class ChannelsGo { kLast, kFirst };
// Copies only some pixels of a map. The runs must not overlap.
void TransposePixels(const Transposition& copy, ChannelsGo direction,
                     const std::vector<PixelRun>& runs, const ThreadPool& pool);

}  // namespace tf_roiops::cpu
