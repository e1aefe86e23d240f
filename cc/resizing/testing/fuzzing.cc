#include "cc/testing/fuzzing.h"

#include "cc/resizing/core/ops.h"

namespace tf_roiops::resizing {
namespace {

using namespace testing;

void Draw(Drawing& draw) {
  const bool smooth = !draw.choose.OneIn(3), antialias = smooth && draw.choose.OneIn(2);
  if (!smooth) draw.Pick("mode", {"nearest", "nearest-exact", "area"});
  if (smooth) draw.Pick("mode", {"bilinear", "bicubic", antialias ? "lanczos" : "bilinear"});
  draw.Set("antialias", {antialias});
  draw.Set("align_corners", {smooth && !antialias && draw.choose.OneIn(2)});
  const bool volume = draw.choose.OneIn(4), by_size = !draw.choose.OneIn(3);
  Sizes features{draw.Images(), draw.Side(), draw.Side(), draw.Depth()};
  Sizes canvas{draw.Side(), draw.Side(), 0};
  if (volume) features.insert(features.begin() + 1, draw.Few());
  if (volume) canvas.insert(canvas.begin(), draw.Few());
  draw.Add(kFeatures, features);
  if (by_size) draw.Add(kCanvas, canvas);
  if (by_size) return draw.Pick("scale_factors", {""});
  draw.Pick("scale_factors", {"2", "0.5", "1", "1.04", "0.7", "0.01", "3.3",
                              volume ? "0.6,2,1.5" : "0.3,7", volume ? "2,1,1" : "2.5,1"});
}

TF_ROIOPS_REGISTRATION void AddToFuzzer() { Fuzzings::Add(kFamily, {Draw}); }

}  // namespace
}  // namespace tf_roiops::resizing
