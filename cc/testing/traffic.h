// Counts what CUDA kernels would ask of a card, as they run on the host.
#pragma once

#include <cstdint>

namespace tf_roiops::testing {

// tests/support/standalone/runner.py mirrors this struct.
struct Traffic {
  int64_t launches, threads;
  // Of 32 bytes. One that a warp touches counts once for that warp, however often it does.
  int64_t sectors;
  int64_t atomics;
  // A step is a basic block. `critical_steps` adds up the longest thread of each launch.
  int64_t steps, longest_thread, critical_steps;
  // Pairs given to the sort, whose own work is not counted.
  int64_t sorted;
};

inline Traffic traffic;

// Sectors and steps are counted only in programs that link traffic_meter.cc.
__attribute__((weak)) void WatchMemory(const void* start, int64_t bytes);
__attribute__((weak)) void ForgetMemory();

// What the meter counts against: the warp that is running, and its thread's steps so far.
inline uint32_t current_warp = 0;
inline int64_t current_steps = 0;

}  // namespace tf_roiops::testing
