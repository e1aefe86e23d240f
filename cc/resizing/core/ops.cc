#include "cc/resizing/core/ops.h"

#include "cc/core/checks.h"
#include "cc/core/error.h"
#include "cc/resizing/core/problem.h"

namespace tf_roiops::resizing {
namespace {

Options ParseOptions(const Attributes& given) {
  const Options options{
      Mode(given.Choice("mode",
                        {"nearest", "nearest-exact", "area", "bilinear", "bicubic", "lanczos"})),
      given.Flag("align_corners"), given.Flag("antialias"), given.Floats<double>("scale_factors")};
  const std::string& mode = given.Words("mode").front();
  if (options.antialias && options.mode < Mode::kBilinear) {
    Refuse("antialias needs mode 'bilinear', 'bicubic' or 'lanczos', got '", mode, "'");
  }
  if (options.mode == Mode::kLanczos && !options.antialias) {
    Refuse("mode 'lanczos' needs antialias=True");
  }
  if (options.align_corners && (options.antialias || options.mode < Mode::kBilinear)) {
    Refuse("align_corners needs mode 'bilinear' or 'bicubic' without antialias, got '", mode, "'",
           options.antialias ? " with antialias" : "");
  }
  for (const double factor : options.scale_factors) {
    if (factor < 1. / kLongestSide || factor > kLongestSide) {
      Refuse("scale_factor must be from 2^-22 to 2^22, got ", factor);
    }
  }
  return options;
}

// `shape` is that of the features or of the result.
void CheckLimits(const char* what, const Shape& shape) {
  for (int axis = 1; axis < shape.rank() - 1; ++axis) {
    if (shape[axis] > kLongestSide)
      Refuse(what, " may have sides of at most ", kLongestSide, ", got ", shape);
  }
  if (Max(shape[-1], shape.rank() == 5 ? Product(shape[1], shape[2]) : 0) > kMaxCount) {
    Refuse(what, " may have at most ", kMaxCount, " channels, and as many rows in a volume, got ",
           shape);
  }
}

std::vector<Shape> Shapes(const Op& op, const Operands& inputs) {
  const Options& options = op.options<Options>();
  const Tensor& canvas = inputs[kCanvas];
  const int factors = options.scale_factors.size();
  if (bool(canvas) == bool(factors)) Refuse("give either a canvas or scale_factors, and not both");
  // The number of axes that the size or the factors name, if they tell.
  const int named = canvas ? (canvas.shape.has_rank ? canvas.shape.rank() - 1 : kUnknown)
                           : (factors > 1 ? factors : kUnknown);
  if (canvas && canvas.shape.has_rank && (named < 2 || Differ(canvas.shape[-1], 0))) {
    Refuse("canvas must have the result's sizes and then 0 as its shape, got ", canvas.shape);
  }
  Shape shape = inputs[kFeatures].shape;
  if (!shape.has_rank && !Known(named)) return {shape};
  if (!shape.has_rank) shape = {std::vector<int64_t>(named + 2, kUnknown)};
  const int axes = shape.rank() - 2;
  if (axes != 2 && axes != 3) {
    Refuse("features must have shape [batch, height, width, channels] or [batch, depth, height, ",
           "width, channels], got ", shape, ". Give one image a batch axis, and a sequence a ",
           "height of 1");
  }
  if (Differ(named, axes)) {
    Refuse(canvas ? "size" : "scale_factor", " must have ", axes, " numbers for features of shape ",
           shape, ", got ", named);
  }
  CheckLimits("features", shape);
  for (int axis = 0; axis < axes; ++axis) {
    int64_t& side = shape.sizes[1 + axis];
    side = canvas        ? canvas.shape[axis]
           : Known(side) ? int64_t(side * options.FactorOf(axis))
                         : side;
  }
  CheckLimits("the resized features", shape);
  return {shape};
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  OpSpec spec{kFamily,
              "RoiopsInterpolate",
              "interpolate",
              {kFeatures, kCanvas},
              {kResized},
              {"mode: {'nearest', 'nearest-exact', 'area', 'bilinear', 'bicubic', 'lanczos'} = "
               "'bilinear'",
               "align_corners: bool = false", "antialias: bool = false",
               // As decimal numbers. A float attribute has 32 bits, with which 10 * 0.7 is under 7.
               "scale_factors: list(string) = []"},
              ParseOptions,
              Shapes};
  spec.reads_bytes = spec.channels_apart = true;
  Register(spec);
}

}  // namespace
}  // namespace tf_roiops::resizing
