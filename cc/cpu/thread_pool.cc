#include "cc/cpu/thread_pool.h"

#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

namespace tf_roiops::cpu {
namespace {

// One call of ParallelFor. It is shared, because a helper thread may start after the call has
// returned. Such a helper finds no task left, and so never touches `run`.
struct Job {
  int64_t tasks;
  const ThreadPool::Task* run;
  std::fenv_t float_mode;
  std::atomic<int64_t> next{0}, finished{0};
  std::mutex mutex;
  std::condition_variable done;
  std::exception_ptr error;

  void Work(int worker) {
    for (int64_t task; (task = next++) < tasks;) {
      try {
        (*run)(task, worker);
      } catch (...) {
        const std::lock_guard lock(mutex);
        error = std::current_exception();
      }
      // A locked instruction, so it also publishes the task's streaming stores.
      if (++finished < tasks) continue;
      const std::lock_guard lock(mutex);
      done.notify_one();
    }
  }

  void Wait() {
    // The last task usually ends sooner than a sleeping thread would wake.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
    while (finished < tasks && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex);
    done.wait(lock, [&] { return finished == tasks; });
  }
};

}  // namespace

void ThreadPool::ParallelFor(int64_t tasks, const Task& run) const {
  const int workers = static_cast<int>(Min<int64_t>(threads_, tasks));
  if (workers <= 1) {
    for (int64_t task = 0; task < tasks; ++task) run(task, 0);
    return;
  }
  const auto job = std::make_shared<Job>();
  job->tasks = tasks;
  job->run = &run;
  std::fegetenv(&job->float_mode);
  try {
    for (int worker = 1; worker < workers; ++worker) {
      schedule_([job, worker] {
        // Flushing denormals or not must not depend on which thread takes a task.
        std::fenv_t own_mode;
        std::fegetenv(&own_mode);
        std::fesetenv(&job->float_mode);
        job->Work(worker);
        std::fesetenv(&own_mode);
      });
    }
  } catch (const std::exception&) {
    // A helper could not be scheduled. Those that have started need `run` to stay alive, so the
    // call carries on with fewer threads rather than throw.
  }
  job->Work(0);
  job->Wait();
  if (job->error) std::rethrow_exception(job->error);
}

void ThreadPool::ParallelRuns(int64_t count,
                              const std::function<void(int64_t, int64_t, int)>& run) const {
  if (count == 0) return;
  const int64_t length = CeilDiv(count, threads_ == 1 ? 1 : 16 * threads_);
  ParallelFor(CeilDiv(count, length), [&](int64_t task, int worker) {
    run(task * length, Min(count, (task + 1) * length), worker);
  });
}

}  // namespace tf_roiops::cpu
