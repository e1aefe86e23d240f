// The threads that an adapter lends to the CPU kernels.
#pragma once

#include <functional>
#include <vector>

#include "cc/core/scalar.h"

namespace tf_roiops::cpu {

class ThreadPool {
 public:
  using Schedule = std::function<void(std::function<void()>)>;
  // `worker` is below threads(), and no two tasks run with the same one at once.
  using Task = std::function<void(int64_t task, int worker)>;

  ThreadPool(int threads, Schedule schedule)
      : threads_(Max(threads, 1)), schedule_(std::move(schedule)) {}

  int threads() const { return threads_; }
  // The same pool, with at most `threads` threads at work.
  ThreadPool Limited(int64_t threads) const {
    return {int(Min<int64_t>(threads, threads_)), schedule_};
  }
  // The same pool, limited to the threads that are worth waking for about `work` multiply-adds.
  ThreadPool For(double work) const { return Limited(static_cast<int64_t>(Min(work / 5e5, 1e6))); }

  // Starts the tasks in order and returns when all are done, rethrowing a task's exception.
  // Safe on a pool thread: the caller works too, and waits only for tasks that have started.
  void ParallelFor(int64_t tasks, const Task& run) const;
  // Cuts [0, count) into a few runs for each thread.
  void ParallelRuns(int64_t count,
                    const std::function<void(int64_t begin, int64_t end, int worker)>& run) const;

 private:
  int threads_;
  Schedule schedule_;
};

// One State for each worker, on cache lines of its own.
template <class State>
class PerWorker {
 public:
  explicit PerWorker(const ThreadPool& pool) : slots_(pool.threads()) {}
  State& operator[](int worker) { return slots_[worker].state; }

 private:
  struct alignas(128) Slot {
    State state;
  };
  std::vector<Slot> slots_;
};

}  // namespace tf_roiops::cpu
