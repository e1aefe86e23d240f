// Cuts the items of all images into batches whose scratch memory is bounded. A batch is several
// whole images, or an even part of one.
#pragma once

#include "cc/core/error.h"
#include "cc/cuda/sorted_scatter.h"

namespace tf_roiops::cuda {

class ScatterBatches {
 public:
  struct Batch {
    int image, images;
    // Items are numbered through all the images.
    int64_t first, count;
    // Whether it has its images' first item, and their last.
    bool opens, closes;
  };

  // `items` and `sorted_rows` are those of one image. The rows are 0 if nothing will be sorted.
  ScatterBatches(const Device& device, int images, int64_t items, int64_t item_bytes,
                 int64_t sorted_rows)
      : images_(images), items_(items) {
    if (sorted_rows > SortedScatter::kMostRows) {
      Refuse("a deterministic gradient on a GPU takes fewer than 2^31 pixels times groups");
    }
    const int64_t most = Clamp<int64_t>(device.chunk_bytes / item_bytes, 1, images * items);
    const int64_t listable = sorted_rows ? device.chunk_bytes / 32 / sorted_rows : images;
    together = Max<int64_t>(Min(most / items, listable), 1);
    length = CeilDiv(together * items, CeilDiv(items, most));
  }

  // The most images and items in a batch.
  int together;
  int64_t length;

  bool cuts_images() const { return length < items_; }

  template <class Visit>
  void ForEach(Visit visit) const {
    for (int image = 0; image < images_; image += together) {
      const int images = Min(together, images_ - image);
      const int64_t begin = image * items_, end = begin + images * items_;
      for (int64_t first = begin; first < end; first += length) {
        const int64_t count = Min(length, end - first);
        visit(Batch{image, images, first, count, first == begin, first + count == end});
      }
    }
  }

 private:
  int images_;
  int64_t items_;
};

}  // namespace tf_roiops::cuda
