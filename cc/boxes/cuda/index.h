// Finds the boxes that reach a pixel, in index order, so that a backward thread can own its pixel.
//
// Each row, each column and each map (one image at one level) has a line of bits, with a bit for
// each box that reaches it. A pixel's boxes are the AND of its three lines. If an axis would need
// more than kMostLines, neighbours share a line, which bounds the memory.
#pragma once

#include "cc/boxes/core/footprint.h"
#include "cc/boxes/cuda/call.h"
#include "cc/cuda/launch.h"

namespace tf_roiops::boxes::cuda {

TF_ROIOPS_INLINE int MapNumber(const BoxProblem& problem, int level, int image) {
  return level * problem.images + image;
}

struct Pixel {
  int map, y, x;

  // `number` counts through all the images of the level.
  TF_ROIOPS_DEVICE static Pixel At(const BoxProblem& problem, int level, int64_t number) {
    const int x = TakeDigit(number, problem.maps[level].size[kX]);
    const int y = TakeDigit(number, problem.maps[level].size[kY]);
    return {MapNumber(problem, level, static_cast<int>(number)), y, x};
  }
};

// The rows, the columns and the map that a box reaches, and how many pixels its offsets can move a
// bin.
struct BoxReach {
  Span span[3];
  int shift[2];
};

struct BoxIndex {
  static constexpr int kMostLines = 256;
  static constexpr int kMap = 2;

  BoxReach* boxes;
  uint32_t* bits;
  // For each line of maps, the words that are not all zero.
  Span* used_words;
  int padded_count, words;
  int first_line[4], shared_log2[3];

  TF_ROIOPS_DEVICE uint32_t* Line(int axis, int place) const {
    return bits + int64_t{first_line[axis] + (place >> shared_log2[axis])} * words;
  }

  // Calls visit(box, BoxReach).
  template <class Visit>
  TF_ROIOPS_DEVICE void ForEachBox(Pixel pixel, Visit visit) const {
    const uint32_t *maps = Line(kMap, pixel.map), *rows = Line(kY, pixel.y),
                   *columns = Line(kX, pixel.x);
    const Span used = used_words[pixel.map >> shared_log2[kMap]];
    for (int word = used.begin; word < used.end; ++word) {
      for (uint32_t left = maps[word] & rows[word] & columns[word]; left; left &= left - 1) {
        const int box = 32 * word + LowestBit(left);
        const BoxReach& where = boxes[box];
        if (where.span[kMap].begin == pixel.map) visit(box, where);
      }
    }
  }
};

BoxIndex IndexBoxes(const BoxCall& call);

}  // namespace tf_roiops::boxes::cuda
