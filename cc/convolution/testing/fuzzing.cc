#include "cc/testing/fuzzing.h"

#include <algorithm>

#include "cc/convolution/core/problem.h"

namespace tf_roiops::convolution {
namespace {

using namespace testing;

void Draw(Drawing& draw) {
  const Sizes kernel = draw.Window();
  draw.Pick("border", {"zeros", "mxnet_v1"});

  const int channels = draw.Depth() * draw.choose.Among({1, 1, 2, 6});
  const auto divisor = [&] {
    int parts = draw.choose.Among({1, 1, 2, 3, 4, 8, Max(channels, 1)});
    while (channels % parts) --parts;
    return parts;
  };
  draw.Add(kFeatures, {draw.Images(), draw.Side(), draw.Side(), channels});
  if (draw.Is("Conv2D")) {
    const int groups = divisor();
    draw.Add(kFilters, {kernel[0], kernel[1], channels / groups, groups * draw.Depth()});
  }
  // The op's own shape inference says how large the offsets must be.
  RoiopsTensor& offsets = draw.Add(kOffsets, Sizes(4, kUnknown));
  Sizes sizes = draw.OutputSizes();
  sizes[3] = divisor() * kernel[0] * kernel[1];
  if (draw.choose.OneIn(2)) draw.Add(kMask, sizes);
  sizes[3] *= 2;
  std::copy(sizes.begin(), sizes.end(), offsets.sizes);
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() { Fuzzings::Add(kFamily, {Draw}); }

}  // namespace
}  // namespace tf_roiops::convolution
