// The thin path: grid_sample and dense_image_warp on maps of up to four channels. A vector holds
// one channel of several samples. Work comes in chunks of 256 consecutive samples of one image.
//
// Take a bilinear grid_sample with zeros around an RGB image of 2 rows and 4 columns, whose pixels
// are numbered 0 to 7. The grid point (0.875, 0) lies at x = 3.25 and y = 0.5, so half of its 2 x 2
// pixels are off the right edge. Those 2 x 2 pixels are the sample's window. A row of a window is
// six adjacent numbers in memory.
//
// Forward, a task owns chunks, and takes each through two steps:
//
// 1. `locate` gives each sample its window's first pixel, a weight for each column and one for each
//    row. A window that hangs over the edge is slid back onto the map, so that it is safe to read,
//    and its weights stay with their pixels. Ours covers pixels 2, 3, 6 and 7, with column weights
//    (0, 0.75) and row weights (0.5, 0.5). A mask says that only pixels 3 and 7 are used.
// 2. `blend` loads a row's six numbers for each sample, transposes them into six vectors, zeroes
//    the pixels that are not used, and sums. Our output is 0.375 * pixel 3 + 0.375 * pixel 7.
//
// Backward, let g be the three channels of the output's gradient for our sample:
//
// 1. `locate` runs again, and also gives the weights' slopes. One unit of the grid is 2 columns or
//    1 row, so the columns' slopes are (0, -2) and the rows' are (-1, 1).
// 2. `differentiate` reads the window as `blend` does, and dots each pixel with g. Say that gives 4
//    for pixel 3 and 8 for pixel 7. The gradient of x is then 0.5 * -2 * 4 + 0.5 * -2 * 8 = -12,
//    and that of y is -1 * 0.75 * 4 + 1 * 0.75 * 8 = 3. A task owns its chunks' part of the grid's
//    gradient, and writes it directly.
// 3. `reach` records the range of pixels that the chunk's windows cover.
// 4. When all chunks are done, new tasks make the map's gradient. Each owns a band, which is a
//    range of one image's pixels, and starts from sums of zero. It locates again, in order, the
//    chunks that reach its band. `scatter` adds each row of a window that meets the band as one
//    run, with RGB padded to four sums. Our first row adds zeros to pixel 2, and 0.375 * g to pixel
//    3.
// 5. The task drops the padding, rounds its sums to the map's type, and writes them.
//
// With zeros around the map, `locate` skips each vector whose samples are all finite and too far
// from the map to read it, such as the grid point (3, 0). It lists the stretches of samples that
// remain, and the other steps visit only those. `blend` and `differentiate` first fill such a
// chunk's results with zeros. If a skipped sample's g is not finite, its position's gradient is
// NaN, just as if it had been located. So no result depends on which samples were skipped.
//
// No two tasks add to the same pixel, and a pixel's terms come in the same order however the bands
// are cut: by chunk, row of the window, lane and vector. So the result has the same bits for any
// number of threads.
//
// If an image's sums fit in cache and there are enough images for the threads, each image is one
// band. Its task then does steps 1, 2 and 4 in a single visit to each chunk, and step 3 is not
// needed.
#pragma once

#include "cc/cpu/thread_pool.h"
#include "cc/sampling/core/problem.h"

namespace tf_roiops::sampling::cpu {

// Whether a call can take this path. The map must also be at least as wide as a window.
bool IsThin(const Problem& problem);

template <class P>
void SampleThin(const Problem& problem, const Tensor& output, bool channels_first,
                const tf_roiops::cpu::ThreadPool& pool);

// `grad` is the gradient of the output. A gradient that is not wanted is an empty Tensor, or null.
template <class P>
void DifferentiateThin(const Problem& problem, const void* grad, const Tensor& map_grad,
                       P* position_grad, const tf_roiops::cpu::ThreadPool& pool);

}  // namespace tf_roiops::sampling::cpu
