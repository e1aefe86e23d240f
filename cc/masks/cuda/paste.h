// A thread owns N adjacent pixels of the output. A bad box gives NaN, or false, in its whole image.
#pragma once

#include "cc/cuda/pack.h"
#include "cc/masks/core/problem.h"

namespace tf_roiops::masks::cuda {

using namespace tf_roiops::cuda;

// Out is T, or uint8_t for booleans.
template <class T, class Out, int N>
struct PasteKernel {
  using P = PrecisionOf<T>;
  static constexpr int kRegisters = RegistersFor<P>(64);
  Problem problem;
  Out* output;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t index = thread;
    const int first = TakeDigit(index, problem.image_size[kX] / N) * N;
    const int y = TakeDigit(index, problem.image_size[kY]);
    const PastedBox<P> box = problem.BoxAt<P>(index);
    const bool near = box.has_area && box.axis[kY].Reaches(y) &&
                      !box.axis[kX].IsBefore(first + N - 1) && !box.axis[kX].IsAfter(first);
    auto values = Values<P, N>::All(box.bad ? NAN : 0);
    if (near) {
      const auto rows = box.axis[kY].Taps(y);
      TF_ROIOPS_UNROLLED
      for (int i = 0; i < N; ++i) values.lane[i] = ValueAt(index, rows, box.axis[kX], first + i);
    }
    if constexpr (sizeof(Out) == 1) {
      Pack<uint8_t, N> flags;
      TF_ROIOPS_UNROLLED
      for (int i = 0; i < N; ++i) {
        flags.lane[i] = near && box.axis[kX].Reaches(first + i) && problem.Passes(values.lane[i]);
      }
      reinterpret_cast<Pack<uint8_t, N>*>(output)[thread] = flags;
    } else {
      values.Store(output + thread * N);
    }
  }

  // Adds in the order of the CPU, so that a value at the threshold falls on the same side.
  TF_ROIOPS_DEVICE P ValueAt(int64_t index, const AxisTaps<OneLane<P>, 2>& rows,
                             const PastedAxis<P>& axis, int x) const {
    if (!axis.Reaches(x)) return 0;
    const auto columns = axis.Taps(x);
    const auto pixel = [&](int row, int column) -> P {
      if ((rows.offset[row] | columns.offset[column]) < 0) return 0;
      const int64_t start =
          (index * problem.mask_size[kY] + rows.offset[row]) * problem.mask_size[kX];
      return Widen(static_cast<const T*>(problem.masks)[start + columns.offset[column]]);
    };
    const auto along = [&](int row) {
      return pixel(row, 0) * columns.weight[0] + pixel(row, 1) * columns.weight[1];
    };
    return along(0) * rows.weight[0] + along(1) * rows.weight[1];
  }
};

template <class T, class Out, int N>
void Paste(const Problem& problem, const Tensor& output, const Device& device) {
  if constexpr (N > 1) {
    if (problem.image_size[kX] % N || reinterpret_cast<uintptr_t>(output.data) % 16) {
      return Paste<T, Out, 1>(problem, output, device);
    }
  }
  Launch(device, output.shape.elements() / N, PasteKernel<T, Out, N>{problem, output.as<Out>()});
}

}  // namespace tf_roiops::masks::cuda
