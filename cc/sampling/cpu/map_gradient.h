// The gradient of the map. A task owns a band of a plane's pixels, and visits in order the chunks
// that reach it. So each pixel's sum has one order, however the bands are cut.
#pragma once

#include <memory>

#include "cc/sampling/cpu/call.h"

namespace tf_roiops::sampling::cpu {

struct BandSizes {
  int64_t planes, pixels, pixel_bytes;
  // From the first pixel that a chunk reads to its last, on average.
  double mean_reach;
};
// The length of a band. It should stay in cache, but a chunk is located again for each band that it
// reaches.
int BandPixels(const BandSizes& sizes, int threads);

template <class P>
class MapGradient {
 public:
  explicit MapGradient(const Call<P>& call);

  // First call this for every chunk, from any thread. It may overwrite the worker's pixels.
  void Survey(Worker<P>& worker, ChunkPlace place);
  void Write(Workers<P>& workers, const Tensor& gradient) const;

 private:
  // Where all the samples of a chunk meet, one band would be left with all the work. So those are
  // summed during the survey.
  struct Crowd {
    std::vector<int32_t> pixels;
    std::vector<P> sums;
  };
  struct Footprint {
    Span pixels;
    std::unique_ptr<Crowd> crowd;
  };

  void SumBand(Worker<P>& worker, int64_t plane, Span band, P* sums) const;

  const Call<P>& call_;
  const int64_t padded_ = PaddedDepth(call_.problem.depth);
  // By plane and chunk.
  std::vector<Footprint> footprints_;
};

}  // namespace tf_roiops::sampling::cpu
