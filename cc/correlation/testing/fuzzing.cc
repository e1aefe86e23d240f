#include "cc/testing/fuzzing.h"

#include "cc/correlation/core/problem.h"

namespace tf_roiops::correlation {
namespace {

using namespace testing;

void Draw(Drawing& draw) {
  const auto reach = [&] { return draw.choose.OneIn(64) ? 1024 : draw.Few() - 1; };
  const auto dilation = [&] { return draw.choose.Among({1, 1, 2, 1, 3, 7, 20, 65536}); };
  draw.Set("radius", {reach(), reach(), reach(), reach()});
  draw.Set("dilation", {dilation(), dilation()});
  const int groups = draw.choose.OneIn(2) ? draw.Few() : 1;
  draw.Set("groups", {groups});
  draw.Pick("reduction", {"mean", "sum"});
  const Sizes sizes{draw.Images(), draw.Side(), draw.Side(), groups * draw.Depth()};
  draw.Add(kFeatures1, sizes);
  draw.Add(kFeatures2, sizes);
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() { Fuzzings::Add(kFamily, {Draw}); }

}  // namespace
}  // namespace tf_roiops::correlation
