// The wide path of the sampling ops, where a vector holds channels of one pixel. It has two kinds
// of loop. The geometry (simd/geometry.h) works out pixels and weights for a chunk of about 256
// samples, and the loops of cc/cpu/simd/taps.h then run through the channels at those pixels.
//
// Take a bilinear grid_sample with zeros around a map of 2 rows, 4 columns and 64 channels, whose
// pixels are numbered 0 to 7. The grid point (-0.125, 0) lies at x = 1.25 and y = 0.5.
//
// Forward, a task owns chunks, and takes each through three steps:
//
// 1. `locate` gives our sample's four corners the pixels 1, 2, 5 and 6, and the weights 0.375,
//    0.125, 0.375 and 0.125. A corner off the map would get pixel -1.
// 2. `find_addresses` turns the pixels into addresses. Pixel -1 gets the address of some zeros.
// 3. `blend` sums weight * pixel for all 64 channels, and writes them to the output.
//
// Backward, let g be the 64 channels of the output's gradient for our sample. The forward pass
// saved nothing. In a first round a task again owns chunks, and locates each as above. Then:
//
// 1. `dot` takes the dot product of g with each corner's pixel. Say that gives 1, 3, 5 and 11.
// 2. `differentiate` sums those dots times the slopes of the corners' weights. One unit of the grid
//    is 2 columns or 1 row. So the gradient of x is 2 * (0.5 * (3 - 1) + 0.5 * (11 - 5)) = 8, and
//    that of y is 0.75 * (5 - 1) + 0.25 * (11 - 3) = 5. The task writes them directly, as no other
//    chunk has this point. Ops that have weights get those gradients from the same dots.
// 3. MapGradient::Survey records the range of pixels that the chunk reads, which includes our
//    pixels 1 to 6. If all of a chunk's samples read the same pixels, Survey also sums their terms,
//    and step 4 only adds those sums.
//
// In a second round (map_gradient.h) a task owns a band of the map's pixels, say 0 to 3:
//
// 4. It starts from sums of zero, and visits in order the chunks whose range meets its band. It
//    locates each again, and `select` lists the samples that have a corner in the band. `scatter`
//    then adds 0.375 * g to the sums of pixel 1, and 0.125 * g to those of pixel 2. Pixels 5 and 6
//    go to spare sums that are thrown away, and the task that owns pixels 4 to 7 adds them to its
//    own sums.
// 5. `unpad` rounds the sums to the map's type and writes them. A pixel that no sample read gets 0.
//
// If a whole chunk is off the map, all of its corners read the same zeros. `blend` and `dot` then
// take only the first corner of each sample, which gives the same zeros and NaNs as all of them.
//
// No two tasks add to the same pixel, so there are no atomics. The bands depend on the number of
// threads, but a pixel's terms always come in the order of chunks, samples and corners. So the
// result has the same bits for any number of threads. Steps 1 and 2 are skipped if only the map's
// gradient is wanted, and steps 3 to 5 if it is not wanted.
#pragma once

#include "cc/sampling/cpu/call.h"

namespace tf_roiops::sampling::cpu {

template <class P>
void SampleWide(const Call<P>& call, const Tensor& output, bool channels_first);

// A gradient that is not wanted is an empty Tensor, or null.
template <class P>
void DifferentiateWide(const Call<P>& call, const Tensor& map_grad, P* position_grad,
                       P* weight_grad);

}  // namespace tf_roiops::sampling::cpu
