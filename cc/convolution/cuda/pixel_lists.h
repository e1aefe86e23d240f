// Sorts a chunk's samples by the pixels they touch, so that a backward thread can own its pixel.
//
// Integer atomics count and place the entries in no particular order. Each then finds its rank
// within its list, so sums over a list are the same from run to run.
#pragma once

#include "cc/convolution/core/sample.h"
#include "cc/convolution/cuda/call.h"
#include "cc/cuda/launch.h"

namespace tf_roiops::convolution::cuda {

// Some sites of some images. Samples are numbered within it as [site][offset group][tap].
struct Chunk {
  int64_t first_site;
  int sites;
  Span images;

  template <class P>
  struct Found {
    ConvSample<P> sample;
    int site, image, group, tap;
  };

  template <class P>
  TF_ROIOPS_DEVICE Found<P> Find(const ConvProblem& problem, int64_t number) const {
    const int tap = TakeDigit(number, problem.taps());
    const int group = TakeDigit(number, problem.offset_groups);
    const Site site = Site::At(problem, first_site + number);
    return {SampleAt<P>(problem, site, group, tap / problem.kernel[kX], tap % problem.kernel[kX]),
            static_cast<int>(number), site.image, group, tap};
  }
};

// One list for each [image of the chunk][pixel][offset group].
template <class P>
struct PixelLists {
  struct Entry {
    int site, tap;
    P weight;
  };
  // One corner of a sample. `list` is negative if it has no weight.
  struct Corner {
    int64_t list;
    int slot;
    Entry entry;
  };
  static constexpr int64_t kBytesPerSample = 4 * (sizeof(Entry) + sizeof(Corner) + sizeof(int));

  PixelLists(const Device& device, int64_t most_lists, int64_t most_samples)
      : counts(device.Scratch<int>(most_lists + 1)),
        starts(device.Scratch<int>(most_lists)),
        unsorted(device.Scratch<int>(4 * most_samples)),
        corners(device.Scratch<Corner>(4 * most_samples)),
        entries(device.Scratch<Entry>(4 * most_samples)) {}

  void Fill(const Device& device, const ConvProblem& problem, Chunk chunk) const;

  int *counts, *starts, *unsorted;
  Corner* corners;
  Entry* entries;
};

}  // namespace tf_roiops::convolution::cuda
