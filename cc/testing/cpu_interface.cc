// Apart from interface.cc, so that a build for a card need not compile the CPU kernels.
#include <thread>

#include "cc/cpu/run.h"
#include "cc/testing/translate.h"

using namespace tf_roiops;

RoiopsStatus roiops_run_cpu(RoiopsCall* call, int32_t threads, int32_t* helpers) {
  std::vector<std::thread> started;
  const cpu::ThreadPool pool(
      threads, [&](std::function<void()> work) { started.emplace_back(std::move(work)); });
  const RoiopsStatus status =
      testing::Guarded(call, [&](const Op& op, const Operands& inputs, const Operands& results) {
        cpu::Run(op, inputs, results, pool);
      });
  for (std::thread& thread : started) thread.join();
  *helpers = static_cast<int32_t>(started.size());
  return status;
}
