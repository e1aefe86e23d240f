#include "cc/sampling/core/options.h"

#include <numeric>

#include "cc/core/error.h"

namespace tf_roiops::sampling {
namespace {

void ParseAttention(const Attributes& attributes, Options& options) {
  if (attributes.Choice("mode", {"bilinear", "discrete"})) {
    options.rule = {Interpolation::kDiscrete, Border::kClamp, false};
  }
  const size_t levels = attributes.Words("points_per_level").size();
  if (levels > kMaxLevels) {
    Refuse("points_per_level may have at most ", kMaxLevels, " levels, got ", levels);
  }
  options.levels = levels;
  attributes.Ints("points_per_level", 0, kMaxPoints, options.levels, options.level_ends);
  std::partial_sum(options.level_ends, options.level_ends + levels, options.level_ends);
}

void ParseAggregate(const Attributes& attributes, Options& options) {
  options.window = ParseWindow(attributes);
  const int* kernel = options.window.kernel;
  attributes.Ints("kernel_size", 1, kMaxKernelSide, 2, options.window.kernel);
  options.offset_scale = attributes.Float("offset_scale");
  options.remove_center = attributes.Flag("remove_center");
  if (options.remove_center && (kernel[kY] * kernel[kX] % 2 == 0 || !options.taps())) {
    Refuse("remove_center needs a kernel_size that is odd both ways and larger than 1 x 1, got ",
           kernel[kY], " x ", kernel[kX]);
  }
  if (options.taps() > kMaxPoints) {
    Refuse("kernel_size may give at most ", kMaxPoints, " taps, got ", options.taps());
  }
}

}  // namespace

Options ParseOptions(Kind kind, const Attributes& attributes) {
  Options options{};
  options.kind = kind;
  if (kind == Kind::kGrid) {
    options.rule = {Interpolation(attributes.Choice("mode", {"bilinear", "nearest", "bicubic"})),
                    Border(attributes.Choice("padding_mode", {"zeros", "border", "reflection"})),
                    attributes.Flag("align_corners")};
    options.normalized = !attributes.Choice("coordinates", {"normalized", "pixels"});
  }
  if (kind == Kind::kFlow) options.rule.border = Border::kClamp;
  if (kind == Kind::kAttention) ParseAttention(attributes, options);
  if (kind == Kind::kAggregate) ParseAggregate(attributes, options);
  return options;
}

}  // namespace tf_roiops::sampling
