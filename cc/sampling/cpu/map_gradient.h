// The gradient of the map on the wide path: steps 3 to 5 of the backward pass in wide.h. The thin
// path shares only BandPixels.
//
// Any sample may read any pixel, so tasks that owned samples would add to the same pixels at once.
// Instead a task owns a band, which is a range of one plane's pixels in row-major order. It visits
// in order the chunks that reach its band. So each pixel's sum has the same order, however the
// bands are cut and however many threads there are.
#pragma once

#include <memory>

#include "cc/sampling/cpu/call.h"

namespace tf_roiops::sampling::cpu {

struct BandSizes {
  int64_t planes, pixels, pixel_bytes;
  // How many pixels lie from the first that a chunk reads to its last, on average.
  double mean_reach;
};
// Chooses how many pixels a band has, for this path and the thin one. Short bands stay in cache and
// give every thread work. But a chunk is located again for each band that it reaches, so bands grow
// if the chunks' samples lie far apart.
int BandPixels(const BandSizes& sizes, int threads);

template <class P>
class MapGradient {
 public:
  explicit MapGradient(const Call<P>& call);

  // Records which pixels the worker's chunk reaches, and sums the chunk if it is a Hotspot. Call it
  // for every chunk, from any thread, before Write. It may overwrite the worker's `pixels`.
  void Survey(Worker<P>& worker, ChunkPlace place);
  // Sums all bands in parallel, and writes every element of the gradient.
  void Write(Workers<P>& workers, const Tensor& gradient) const;

 private:
  // A chunk whose samples all read the same pixels, as when a grid is constant. The one band with
  // those pixels would get all the work. So Survey, which runs in parallel over chunks, adds up the
  // chunk's gradients for each corner, and the band later adds only those sums.
  struct Hotspot {
    std::vector<int32_t> pixels;
    std::vector<P> sums;
  };
  struct Footprint {
    // From the lowest pixel that the chunk reads to its highest.
    Span pixels;
    std::unique_ptr<Hotspot> hotspot;
  };

  void SumBand(Worker<P>& worker, int64_t plane, Span band, P* sums) const;

  const Call<P>& call_;
  const int64_t padded_ = PaddedDepth(call_.problem.depth);
  // One for each chunk of each plane.
  std::vector<Footprint> footprints_;
};

}  // namespace tf_roiops::sampling::cpu
