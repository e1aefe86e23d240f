// Runs calls that arrive on standard input. As a program of its own it can have a sanitizer's
// runtime, or run under an emulator, without Python having to.
//
// It first writes a line that names its instruction sets. A request is Settings, a RoiopsCall and
// the inputs' bytes. The reply is an Outcome, the RoiopsCall and, on success, the results' bytes.
#include <cstdio>

#include "cc/cpu/instruction_sets.h"
#include "cc/testing/host_run.h"
#include "cc/testing/translate.h"

namespace {

using namespace tf_roiops::testing;

bool Read(void* data, int64_t bytes) { return !bytes || std::fread(data, bytes, 1, stdin); }

void Write(const void* data, int64_t bytes) {
  if (bytes) std::fwrite(data, bytes, 1, stdout);
}

bool Serve() {
  Settings settings;
  RoiopsCall call;
  Memory memory;
  if (!Read(&settings, sizeof settings) || !Read(&call, sizeof call)) return false;
  for (int i = 0; i < call.input_count; ++i) {
    memory.Provide(call.inputs[i], settings);
    if (!Read(call.inputs[i].data, TensorOf(call.inputs[i]).bytes())) return false;
  }
  const Outcome outcome = RunOnHost(call, settings, memory);
  Write(&outcome, sizeof outcome);
  Write(&call, sizeof call);
  for (int i = 0; outcome.status == kRoiopsOk && i < call.result_count; ++i) {
    Write(call.results[i].data, TensorOf(call.results[i]).bytes());
  }
  return true;
}

}  // namespace

int main() {
  for (int i = 0; const char* name = tf_roiops_instruction_set_name(i); ++i) {
    std::printf("%s ", name);
  }
  std::puts("");
  do std::fflush(stdout);
  while (Serve());
}
