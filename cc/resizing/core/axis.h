// Every mode treats each axis alone. Along an axis, an output pixel is a weighted sum of a window
// of adjacent input pixels, and the modes differ only in that window and its weights. Positions are
// worked out in the precision P and in PyTorch's order, so that ties fall as they do there.
#pragma once

#include <math.h>

#include "cc/core/span.h"

namespace tf_roiops::resizing {

// In the order of the attribute's choices.
enum class Mode { kNearest, kNearestExact, kArea, kBilinear, kBicubic, kLanczos };

// What one output pixel reads. Neither end of `pixels` falls as the output's index rises.
template <class P>
struct Window {
  Span pixels;
  // The centre of input pixel j lies at j.
  P position;
};

// Keys' cubic, for a distance of at least 0.
template <class P>
TF_ROIOPS_INLINE P Cubic(P distance, P a) {
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
}

// With three lobes, for a distance of at least 0.
template <class P>
TF_ROIOPS_INLINE P Lanczos(P distance) {
  if (distance >= 3 || distance == floor(distance)) return distance == 0;
  // sin(3t) = sin(t) * (3 - 4 * sin(t)^2), which saves a call.
  const P angle = distance * P(M_PI / 3);
#ifdef __CUDA_ARCH__
  const P sine = sinpi(distance / 3);  // sin() would need local memory, for huge angles.
#else
  const P sine = sin(angle);
#endif
  const P ratio = sine / angle;
  return ratio * ratio * (1 - P(4. / 3) * sine * sine);
}

// Neither size may be 0.
template <class P>
struct AxisRule {
  Mode mode;
  bool align_corners, antialias;
  int inputs, outputs;
  // The distance between output pixels, in input pixels.
  P step;

  static AxisRule Unchanged(int size) { return {Mode::kNearest, false, false, size, size, 1}; }

  TF_ROIOPS_INLINE Window<P> WindowOf(int output) const {
    if (mode == Mode::kArea) {
      const int64_t start = int64_t{output} * inputs;
      return {{int(start / outputs), int(CeilDiv(start + inputs, outputs))}, 0};
    }
    if (mode < Mode::kArea) {  // In float32 for any type, so that all types copy the same pixel.
      const float at = (output + (mode == Mode::kNearest ? 0 : 0.5f)) * float(step);
      return {Pixels(at, at), 0};
    }
    const P position = align_corners ? output * step : (output + P(0.5)) * step - P(0.5);
    if (antialias) return {Pixels(position - Reach() + 1, position + Reach()), position};
    const P low = floor(position);
    return {Pixels(low - Reach() + 1, low + Reach()), position};
  }

  // With `antialias`, this must still be divided by the window's Total.
  TF_ROIOPS_INLINE P Weight(const Window<P>& window, int pixel) const {
    if (mode <= Mode::kArea) return P(1) / window.pixels.size();
    const P offset = pixel - window.position;
    if (antialias) return Kernel(offset / Max<P>(step, 1));
    // Taps that lie off the map are clamped to it, so an outermost pixel also gets their weights.
    if (window.pixels.size() == 1) return 1;
    P weight = Kernel(offset);
    if (mode == Mode::kBicubic && pixel == 0) weight += Kernel(offset - 1) + Kernel(offset - 2);
    if (mode == Mode::kBicubic && pixel == inputs - 1)
      weight += Kernel(offset + 1) + Kernel(offset + 2);
    return weight;
  }

  TF_ROIOPS_INLINE P Total(const Window<P>& window) const {
    P total = 0;
    for (int pixel = window.pixels.begin; pixel < window.pixels.end; ++pixel)
      total += Weight(window, pixel);
    return total;
  }

  // How far a window reaches to either side of its position, in input pixels.
  TF_ROIOPS_INLINE P Reach() const {
    const P lobes = mode == Mode::kBilinear ? 1 : mode == Mode::kBicubic ? 2 : 3;
    return antialias ? lobes * Max<P>(step, 1) : lobes;
  }

 private:
  // From the pixel that holds `first` to the one that holds `last`, each clamped to the map.
  TF_ROIOPS_INLINE Span Pixels(P first, P last) const {
    return {int(Clamp<P>(first, 0, inputs - 1)), int(Clamp<P>(last, 0, inputs - 1)) + 1};
  }

  TF_ROIOPS_INLINE P Kernel(P offset) const {
    const P distance = Max(offset, -offset);
    if (mode == Mode::kBilinear) return Max<P>(1 - distance, 0);
    return mode == Mode::kLanczos ? Lanczos(distance)
                                  : Cubic(distance, P(antialias ? -0.5 : -0.75));
  }
};

}  // namespace tf_roiops::resizing
