// The kept boxes, filed by class, size and place, so that a box meets only its neighbours.
//
// Level n is a grid of cells whose side is 4^n. A box goes to the level whose cells are 2 to 8
// times as long as it is, and there to each of the one to four cells that it touches. Cells are
// hashed into buckets, so empty space costs nothing, and cells that share a bucket only cost a few
// tests.
//
// Take a threshold of 0.5 and a box that is 40 long. Whatever suppresses it is 20 to 80 long, and
// so lies on the level with cells of 64 or of 256. It also covers the box's centre. That leaves one
// cell to look at on each of two levels.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "cc/overlap/cpu/simd/search.h"

namespace tf_roiops::overlap::cpu {

class Neighbours {
 public:
  using Filter = uint32_t (*)(const ExtentBlock&, int, const Extent&, float);

  Neighbours(int capacity, float threshold, bool rotated, Filter filter)
      : threshold_(threshold),
        // A suppressor covers more than this share of a box's width and of its height, so it
        // reaches the box's core. For rotated boxes that is known only from 0.5 on, where it must
        // cover the centre.
        inset_(0.98f * (threshold >= 0.5f ? 0.5f
                        : rotated         ? 0
                                          : threshold)),
        length_ratio_(Max(threshold * (rotated ? 0.49f : 0.98f), 1e-38f)),
        filter_(filter) {
    while (int64_t{8} << bucket_bits_ < capacity) ++bucket_bits_;
    Clear();
  }

  void Clear() {
    newest_.assign(size_t{1} << bucket_bits_, -1);
    blocks_.clear();
    links_.clear();
    levels_ = 0;
  }

  void Add(const Extent& extent, int64_t group, int rank) {
    const int level = LevelOf(LengthOf(extent));
    levels_ |= uint64_t{1} << level;
    const Cells cells = CellsOf(extent, level);
    for (int64_t y = cells.top; y <= cells.bottom; ++y) {
      for (int64_t x = cells.left; x <= cells.right; ++x)
        Append(newest_[Bucket(group, level, x, y)], extent, rank);
    }
  }

  // The bucket at the box's centre on its own level, which is the likeliest to hold a suppressor.
  // Also starts to fetch the blocks that Any and Add will want, if they are too many for the cache.
  int Home(const Extent& extent, int64_t group) const {
    const float x = (extent.left + extent.right) / 2, y = (extent.top + extent.bottom) / 2;
    const auto at_centre = [&](int level) {
      const Cells cell = CellsOf({x, y, x, y, 0}, level);
      return Bucket(group, level, cell.left, cell.top);
    };
    const float length = LengthOf(extent);
    if (blocks_.size() > kBlocksInCache) {
      for (uint64_t levels = LevelsNear(length); levels; levels &= levels - 1) {
        for (int block = newest_[at_centre(__builtin_ctzll(levels))]; block >= 0;
             block = links_[block].older) {
          Fetch(block);
        }
      }
      const Cells cells = CellsOf(extent, LevelOf(length));
      for (const int64_t row : {cells.top, cells.bottom}) {
        for (const int64_t column : {cells.left, cells.right}) {
          Fetch(Max(newest_[Bucket(group, LevelOf(length), column, row)], 0));
        }
      }
    }
    return at_centre(LevelOf(length));
  }

  // Calls suppresses(ranks, count) with a few kept boxes at a time, until that returns true. Every
  // box of the group that could suppress this one is offered, and perhaps some others. The bucket
  // `home` comes first.
  template <class Suppresses>
  bool Any(const Extent& extent, int64_t group, int home, Suppresses suppresses) const {
    const auto in_block = [&](int block) {
      int32_t ranks[ExtentBlock::kPlaces];
      int count = 0;
      for (uint32_t bits = filter_(blocks_[block], links_[block].count, extent, threshold_); bits;
           bits &= bits - 1) {
        ranks[count++] = blocks_[block].ranks[__builtin_ctz(bits)];
      }
      return count && suppresses(ranks, count);
    };
    const auto in_bucket = [&](int bucket) {
      for (int block = newest_[bucket]; block >= 0; block = links_[block].older) {
        if (in_block(block)) return true;
      }
      return false;
    };
    if (in_bucket(home)) return true;
    const float length = LengthOf(extent);
    const float inset_x = inset_ * (extent.right - extent.left),
                inset_y = inset_ * (extent.bottom - extent.top);
    const float slack = (std::fabs(extent.left) + std::fabs(extent.top) + length) * 4e-6f;
    const Extent core{extent.left + inset_x - slack, extent.top + inset_y - slack,
                      extent.right - inset_x + slack, extent.bottom - inset_y + slack, 0};
    for (uint64_t levels = LevelsNear(length); levels; levels &= levels - 1) {
      const int level = __builtin_ctzll(levels);
      const float scale = CellsPerUnit(level);
      const float area =
          ((core.right - core.left) * scale + 1) * ((core.bottom - core.top) * scale + 1);
      if (area > 4 + blocks_.size()) {  // Quicker to look everywhere.
        for (size_t block = 0; block < blocks_.size(); ++block) {
          if (in_block(block)) return true;
        }
        return false;
      }
      const Cells cells = CellsOf(core, level);
      for (int64_t y = cells.top; y <= cells.bottom; ++y) {
        for (int64_t x = cells.left; x <= cells.right; ++x) {
          const int bucket = Bucket(group, level, x, y);
          if (bucket != home && in_bucket(bucket)) return true;
        }
      }
    }
    return false;
  }

 private:
  struct Cells {
    int64_t left, top, right, bottom;
  };
  struct Link {
    int32_t count, older;
  };
  // The level whose cells have a side of 1. The 64 levels cover every box that is not empty.
  static constexpr int kUnitLevel = 31;

  static constexpr size_t kBlocksInCache = 2048;

  void Fetch(int block) const {
    for (size_t byte = 0; byte < sizeof(ExtentBlock); byte += alignof(ExtentBlock)) {
      __builtin_prefetch(reinterpret_cast<const char*>(&blocks_[block]) + byte);
    }
  }

  // A bit for each level that may hold a suppressor of a box of this length.
  uint64_t LevelsNear(float length) const {
    return levels_ & ~uint64_t{0} << LevelOf(length * length_ratio_) &
           ~uint64_t{0} >> (63 - LevelOf(length / length_ratio_));
  }

  static float LengthOf(const Extent& extent) {
    return Max(extent.right - extent.left, extent.bottom - extent.top);
  }

  static int LevelOf(float length) {
    int32_t bits;
    std::memcpy(&bits, &length, sizeof bits);
    const int exponent = (bits >> 23) - 127;
    return Clamp((exponent + 3 + 2 * kUnitLevel) / 2, 0, 63);
  }

  static float CellsPerUnit(int level) {
    const int32_t bits = (127 - 2 * (level - kUnitLevel)) << 23;
    float scale;
    std::memcpy(&scale, &bits, sizeof scale);
    return scale;
  }

  // The cell numbers cannot overflow: an extent's margin grows with its distance from the origin,
  // so a far box is on a coarse level.
  static Cells CellsOf(const Extent& extent, int level) {
    const auto cell = [scale = CellsPerUnit(level)](float coordinate) {
      const int64_t whole = static_cast<int64_t>(coordinate * scale);
      return whole - (coordinate * scale < static_cast<float>(whole));
    };
    return {cell(extent.left), cell(extent.top), cell(extent.right), cell(extent.bottom)};
  }

  int Bucket(uint64_t group, uint64_t level, uint64_t x, uint64_t y) const {
    return (x * 0x9e3779b97f4a7c15 + y * 0xc13fa9a902a6328f +
            (64 * group + level) * 0x91e10da5c79e7b1d) >>
           (64 - bucket_bits_);
  }

  void Append(int32_t& newest, const Extent& extent, int rank) {
    if (newest < 0 || links_[newest].count == ExtentBlock::kPlaces) {
      links_.push_back({0, newest});
      newest = blocks_.size();
      blocks_.emplace_back();
    }
    ExtentBlock& block = blocks_[newest];
    const int place = links_[newest].count++;
    block.left[place] = extent.left;
    block.top[place] = extent.top;
    block.right[place] = extent.right;
    block.bottom[place] = extent.bottom;
    block.area[place] = extent.area;
    block.ranks[place] = rank;
  }

  const float threshold_, inset_;
  // The shorter of two boxes that overlap enough is at least this share of the longer.
  const float length_ratio_;
  const Filter filter_;
  int bucket_bits_ = 4;
  // For each bucket, the block that is being filled, or -1.
  std::vector<int32_t> newest_;
  std::vector<ExtentBlock> blocks_;
  std::vector<Link> links_;
  // A bit for each level that holds a box.
  uint64_t levels_;
};

}  // namespace tf_roiops::overlap::cpu
