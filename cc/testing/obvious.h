// The yardstick for the CUDA kernels: a thread for each output, and an atomic for each corner.
#pragma once

#include "cc/core/family_table.h"
#include "cc/core/op.h"
#include "cc/cuda/device.h"

namespace tf_roiops::testing {

// For float32 only. With `channels_first` the threads and addresses are those of that layout, as in
// PyTorch, though the tensors are not: the counts are then right and the results are not.
using ObviousKernels =
    FamilyTable<void (*)(const Op& op, const Operands& inputs, const Operands& results,
                         const cuda::Device& device, bool channels_first)>;

// Finds the elements of images, in either layout.
struct Images {
  int channels, height, width;
  bool channels_first;

  struct Place {
    int image, channel, y, x;
  };

  int64_t At(Place place) const {
    const int64_t pixel = int64_t{place.y} * width + place.x, pixels = int64_t{height} * width;
    return channels_first ? (int64_t{place.image} * channels + place.channel) * pixels + pixel
                          : (place.image * pixels + pixel) * channels + place.channel;
  }

  Place Of(int64_t index) const {
    const int64_t pixels = int64_t{height} * width;
    const int pixel = channels_first ? index % pixels : index / channels % pixels;
    const int channel = channels_first ? index / pixels % channels : index % channels;
    return {int(index / pixels / channels), channel, pixel / width, pixel % width};
  }
};

}  // namespace tf_roiops::testing
