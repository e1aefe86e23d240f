#include "cc/masks/core/ops.h"

#include "cc/core/checks.h"
#include "cc/core/error.h"
#include "cc/masks/core/problem.h"

namespace tf_roiops::masks {
namespace {

std::vector<Shape> Shapes(const Op&, const Operands& inputs) {
  const Shape canvas =
      CheckShape(inputs[kCanvas], {{kUnknown, kUnknown, 0}}, "the image's height and width, and 0");
  if (Max(canvas[0], canvas[1]) > kMaxImageSide) {
    Refuse("image_size may be at most ", kMaxImageSide, " on each side, got a canvas of ",
           canvas[0], " x ", canvas[1]);
  }
  const Shape& masks = inputs[kMasks].shape;
  if (masks.has_rank && (masks.rank() < 2 || Max(masks[-1], masks[-2]) > kMaxSide)) {
    Refuse("masks must have shape [..., height, width], with sides of at most ", kMaxSide, ", got ",
           masks);
  }
  Shape shape = masks;
  if (masks.has_rank) {
    shape.sizes.pop_back();
    shape.sizes.back() = 4;
  }
  std::ostringstream meaning;
  meaning << "a box for each of masks " << masks << ", whose last two axes are height and width";
  shape = CheckShape(inputs[kBoxes], shape, meaning.str());
  if (!shape.has_rank) return {shape};
  if (!shape.rank() || Differ(shape[-1], 4)) Refuse("boxes must have shape [..., 4], got ", shape);
  if (shape.elements() / 4 > kMaxCount)
    Refuse("boxes may hold at most ", kMaxCount, " boxes, got ", shape);
  shape.sizes.back() = canvas[0];
  shape.sizes.push_back(canvas[1]);
  return {shape};
}

bool TakesWholePixels(const Attributes& given) {
  return given.Choice("convention", {"detectron2", "torchvision"}) == 1;
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  const char* convention = "convention: {'detectron2', 'torchvision'} = 'detectron2'";
  const auto with_threshold = [](const Attributes& given) {
    return Options{true, given.Float("threshold"), TakesWholePixels(given)};
  };
  Register({kFamily,
            "RoiopsPasteMasks",
            "paste_masks",
            {kMasks, kBoxes, kCanvas},
            {kPasted},
            {"threshold: float = 0.5", convention},
            with_threshold,
            Shapes});
  const auto without = [](const Attributes& given) {
    return Options{false, 0, TakesWholePixels(given)};
  };
  Register({kFamily,
            "RoiopsPasteMaskValues",
            "paste_masks",
            {kMasks, kBoxes, kCanvas},
            {kPastedValues},
            {convention},
            without,
            Shapes});
}

}  // namespace
}  // namespace tf_roiops::masks
