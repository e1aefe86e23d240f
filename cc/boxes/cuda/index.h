// Finds the boxes that reach a pixel, in index order, so that a backward thread can own its pixel.
//
// Each image, row and column of a level has a bit for each box; a pixel's boxes are the AND of
// three such lines. Past kMostLines, neighbours share a line, which bounds the memory.
#pragma once

#include "cc/boxes/core/footprint.h"
#include "cc/boxes/cuda/call.h"
#include "cc/cuda/launch.h"

namespace tf_roiops::boxes::cuda {

// Where a box lies as (y, x, image), and how far its offsets can move a bin.
struct Whereabouts {
  Span span[3];
  int shift[2];
};

struct BoxIndex {
  static constexpr int kMostLines = 256;
  static constexpr int kImage = 2;

  Whereabouts* boxes;
  uint32_t* bits;
  // For each line of images, the words that are not all zero.
  Span* used_words;
  int padded_count, words;
  int first_line[4], shared_log2[3];

  TF_ROIOPS_DEVICE uint32_t* Line(int axis, int place) const {
    return bits + int64_t{first_line[axis] + (place >> shared_log2[axis])} * words;
  }

  // Calls visit(box, Whereabouts).
  template <class Visit>
  TF_ROIOPS_DEVICE void ForEachBox(int image, int y, int x, Visit visit) const {
    const uint32_t *images = Line(kImage, image), *rows = Line(kY, y), *columns = Line(kX, x);
    const Span used = used_words[image >> shared_log2[kImage]];
    for (int word = used.begin; word < used.end; ++word) {
      for (uint32_t left = images[word] & rows[word] & columns[word]; left; left &= left - 1) {
        const int box = 32 * word + LowestBit(left);
        const Whereabouts& where = boxes[box];
        if (where.span[kImage].begin == image) visit(box, where);
      }
    }
  }
};

BoxIndex IndexBoxes(const BoxCall& call, int level);

}  // namespace tf_roiops::boxes::cuda
