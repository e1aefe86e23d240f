// Takes and frees buffers on several threads, and fails if two that are alive overlap.
// With any argument, it forks instead, and fails if a child cannot get a buffer.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

#include "cc/cpu/buffer.h"

namespace {

using tf_roiops::cpu::Buffer;
using tf_roiops::cpu::kHugePage;

void Churn(int seed) {
  struct Marked {
    Buffer buffer;
    int *first = nullptr, *last = nullptr, mark = 0;
  } alive[3];
  std::minstd_rand random(seed);
  for (int round = 0; round < 150; ++round) {
    Marked& slot = alive[random() % 3];
    if (slot.first && (*slot.first != slot.mark || *slot.last != slot.mark)) std::abort();
    // Some are too small to keep, and some too large.
    const int64_t count = 1 + random() % (17 * kHugePage / sizeof(int));
    slot.buffer = Buffer(count * sizeof(int));
    slot.first = static_cast<int*>(slot.buffer.data());
    slot.last = slot.first + count - 1;
    *slot.first = *slot.last = slot.mark = seed * 1000 + round;
  }
}

int ForkWhileBusy() {
  std::atomic<bool> done{false};
  std::thread busy([&] {
    for (int round = 0; !done; ++round) Buffer((4 + round % 13) * kHugePage);
  });
  int status = 0;
  for (int round = 0; round < 500 && !status; ++round) {
    if (fork() == 0) {
      alarm(10);
      Buffer(4 * kHugePage);
      _exit(0);
    }
    wait(&status);
  }
  done = true;
  busy.join();
  return status != 0;
}

}  // namespace

int main(int count, char**) {
  tf_roiops::cpu::KeepFreedBytes(16 * kHugePage);
  if (count > 1) return ForkWhileBusy();
  std::vector<std::thread> threads;
  for (int seed = 1; seed <= 4; ++seed) threads.emplace_back(Churn, seed);
  for (std::thread& thread : threads) thread.join();
}
