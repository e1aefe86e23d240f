#include "cc/cuda/pack.h"
#include "cc/cuda/transpose.h"

namespace tf_roiops::cuda {
namespace {

// A thread transposes a square of N x N in its registers, and a warp has a patch of squares that is
// 8 wide and 4 high. So a warp reads and writes whole 32-byte sectors without shared memory. If the
// rows or the columns are not whole packs, N is 1, and the cache joins the halves of a written
// sector.
template <class T, int N>
struct TransposeKernel {
  static constexpr int kRegisters = 64;
  static constexpr int kAcross = 8, kDown = kWarp / kAcross;
  Transposition copy;
  int64_t patches_down, patches_across;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int lane = thread % kWarp;
    int64_t image = thread / kWarp;
    const int64_t row = (TakeDigit(image, patches_down) * int64_t{kDown} + lane / kAcross) * N;
    const int64_t column =
        (TakeDigit(image, patches_across) * int64_t{kAcross} + lane % kAcross) * N;
    const int part = TakeDigit(image, copy.parts);
    if (row >= copy.rows || column >= copy.columns) return;
    const T* from = static_cast<const T*>(copy.from) +
                    ((image * copy.rows + row) * copy.parts + part) * copy.columns + column;
    T* to = static_cast<T*>(copy.to) +
            ((image * copy.columns + column) * copy.parts + part) * copy.rows + row;
    Pack<T, N> transposed[N];
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < N; ++i) {
      const Pack<T, N> pack =
          *reinterpret_cast<const Pack<T, N>*>(from + i * copy.parts * copy.columns);
      TF_ROIOPS_UNROLLED
      for (int j = 0; j < N; ++j) transposed[j].lane[i] = pack.lane[j];
    }
    TF_ROIOPS_UNROLLED
    for (int j = 0; j < N; ++j) {
      *reinterpret_cast<Pack<T, N>*>(to + j * copy.parts * copy.rows) = transposed[j];
    }
  }
};

template <class T, int N>
void TransposeBy(const Transposition& copy, const Device& device) {
  using Kernel = TransposeKernel<T, N>;
  if constexpr (N > 1) {
    const uintptr_t address_bits = uintptr_t(copy.from) | uintptr_t(copy.to);
    if ((copy.rows | copy.columns) % N || address_bits % 16) return TransposeBy<T, 1>(copy, device);
  }
  const int64_t down = CeilDiv(copy.rows, Kernel::kDown * N);
  const int64_t across = CeilDiv(copy.columns, Kernel::kAcross * N);
  Launch(device, copy.images * copy.parts * down * across * kWarp, Kernel{copy, down, across});
}

}  // namespace

void Transpose(const Transposition& copy, const Device& device) {
  if (SizeOf(copy.dtype) == 1) return TransposeBy<uint8_t, 4>(copy, device);
  if (SizeOf(copy.dtype) == 2) return TransposeBy<uint16_t, 4>(copy, device);
  if (SizeOf(copy.dtype) == 4) return TransposeBy<uint32_t, 4>(copy, device);
  TransposeBy<uint64_t, 2>(copy, device);
}

}  // namespace tf_roiops::cuda
