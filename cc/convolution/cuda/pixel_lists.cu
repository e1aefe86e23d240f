#include "cc/convolution/cuda/pixel_lists.h"

namespace tf_roiops::convolution::cuda {
namespace {

template <class P>
struct CountKernel {
  ConvProblem problem;
  Chunk chunk;
  PixelLists<P> lists;

  TF_ROIOPS_DEVICE void operator()(int64_t number) const {
    const auto found = chunk.Find<P>(problem, number);
    TF_ROIOPS_UNROLLED
    for (int i = 0; i < 4; ++i) {
      typename PixelLists<P>::Corner corner{-1, 0, {found.site, found.tap, found.sample.Weight(i)}};
      if (found.sample.state == SampleState::kInside && corner.entry.weight != 0) {
        const int64_t pixel = (found.image - chunk.images.begin) * problem.pixels() +
                              found.sample.Pixel(i, problem.size[kX]);
        corner.list = pixel * problem.offset_groups + found.group;
        corner.slot = FetchAndAdd(lists.counts + corner.list, 1);
      }
      lists.corners[4 * number + i] = corner;
    }
  }
};

struct ReserveKernel {
  const int* counts;
  int *total, *starts;

  TF_ROIOPS_DEVICE void operator()(int64_t list) const {
    starts[list] = counts[list] ? FetchAndAdd(total, counts[list]) : 0;
  }
};

template <class P>
struct PlaceKernel {
  PixelLists<P> lists;

  TF_ROIOPS_DEVICE void operator()(int64_t number) const {
    const auto corner = lists.corners[number];
    if (corner.list >= 0) lists.unsorted[lists.starts[corner.list] + corner.slot] = int(number);
  }
};

template <class P>
struct RankKernel {
  PixelLists<P> lists;

  TF_ROIOPS_DEVICE void operator()(int64_t number) const {
    const auto corner = lists.corners[number];
    if (corner.list < 0) return;
    const int start = lists.starts[corner.list], count = lists.counts[corner.list];
    int rank = 0;
    for (int i = 0; i < count; ++i) rank += lists.unsorted[start + i] < number;
    lists.entries[start + rank] = corner.entry;
  }
};

}  // namespace

template <class P>
void PixelLists<P>::Fill(const Device& device, const ConvProblem& problem, Chunk chunk) const {
  const int64_t lists = chunk.images.size() * problem.pixels() * problem.offset_groups;
  const int64_t samples = problem.SampleIndex(chunk.sites, 0, 0);
  Launch(device, lists + 1, Zero<int>{counts});
  Launch(device, samples, CountKernel<P>{problem, chunk, *this});
  Launch(device, lists, ReserveKernel{counts, counts + lists, starts});
  Launch(device, 4 * samples, PlaceKernel<P>{*this});
  Launch(device, 4 * samples, RankKernel<P>{*this});
}

template struct PixelLists<float>;
template struct PixelLists<double>;

}  // namespace tf_roiops::convolution::cuda
