// Grids and flows on maps of up to four channels, where a vector holds samples and not channels.
//
// Take bilinear samples of an RGB image. The 2 x 2 pixels of a sample are a window with two rows,
// and each row is six adjacent numbers. A chunk of 256 samples goes through two steps:
//
// 1. `locate` gives each sample its window's first pixel, two weights for the columns and two for
//    the rows. A window that hangs over the border is slid back onto the map, and its weights slide
//    the other way. So every read is on the map, and a mask hides the pixels that are not wanted.
// 2. `blend` loads a row's six numbers for each sample, and transposes them into six vectors.
//
// The positions' gradient reads the same way. For the map's gradient a task owns a band of one
// image's pixels, and visits in order the chunks that reach it, so each pixel's sum has one order.
// A small image is one band, and then both gradients are made in one visit.
#pragma once

#include "cc/cpu/thread_pool.h"
#include "cc/sampling/core/problem.h"

namespace tf_roiops::sampling::cpu {

bool IsThin(const Problem& problem);

template <class P>
void SampleThin(const Problem& problem, const Tensor& output, bool channels_first,
                const tf_roiops::cpu::ThreadPool& pool);

// `grad` is the gradient of the output. Either result may be left out.
template <class P>
void DifferentiateThin(const Problem& problem, const void* grad, const Tensor& of_map,
                       P* of_positions, const tf_roiops::cpu::ThreadPool& pool);

}  // namespace tf_roiops::sampling::cpu
