#include "cc/boxes/cpu/few_pixels.h"

#include <algorithm>

#include "cc/boxes/core/footprint.h"

namespace tf_roiops::boxes::cpu {

template <class P>
std::optional<std::vector<PixelRun>> PixelsUnderFewBoxes(const BoxCall<P>& call, int level) {
  const BoxProblem& problem = call.problem;
  const int64_t height = problem.maps[level].size[kY], width = problem.maps[level].size[kX];
  // Short runs cost about twice as much for each pixel as the whole map does.
  int64_t budget = problem.images * height * width / 2;
  std::vector<PixelRun> runs;
  for (int index = 0; index < problem.padded_count; ++index) {
    const Box<P>& box = call.boxes[index];
    if (!box.good() || box.level != level) continue;
    const Window window = FootprintOf(problem, box, index);
    if (window.empty()) continue;
    // Whole vectors are transposed fastest.
    const int64_t count = Min(RoundUp(window.span[kX].size(), kWidestVector), width);
    const int64_t left = Min<int64_t>(window.span[kX].begin, width - count);
    if ((budget -= count * window.span[kY].size()) < 0) return std::nullopt;
    for (int y = window.span[kY].begin; y < window.span[kY].end; ++y) {
      runs.push_back({box.image, y * width + left, count});
    }
  }
  std::sort(runs.begin(), runs.end(), [](const PixelRun& a, const PixelRun& b) {
    return std::pair(a.image, a.first) < std::pair(b.image, b.first);
  });
  std::vector<PixelRun> merged;
  for (const PixelRun& run : runs) {
    PixelRun* last = merged.empty() ? nullptr : &merged.back();
    if (last && last->image == run.image && run.first < last->first + last->count) {
      last->count = Max(last->count, run.first + run.count - last->first);
    } else {
      merged.push_back(run);
    }
  }
  return merged;
}

template std::optional<std::vector<PixelRun>> PixelsUnderFewBoxes(const BoxCall<float>&, int);
template std::optional<std::vector<PixelRun>> PixelsUnderFewBoxes(const BoxCall<double>&, int);

}  // namespace tf_roiops::boxes::cpu
