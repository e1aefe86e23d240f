#include "cc/cpu/instruction_sets.h"

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tf_roiops::cpu {
namespace {

int CountUsable() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Not every compiler's builtin knows F16C.
  unsigned unused, features = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !(features & bit_F16C))
    return 1;
#if defined(TF_ROIOPS_EMULATE_AVX512)
  return 3;
#endif
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")
             ? 3
             : 2;
#else
  return 1;
#endif
}

// AMD's dot products of bfloat16 are twice as fast as those of float32. Intel's are slower.
bool DotsPairsFast() {
#if defined(TF_ROIOPS_EMULATE_AVX512)
  return true;
#elif defined(__x86_64__)
  constexpr unsigned kAvx512Bf16 = 1 << 5;
  unsigned unused, features = 0;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  return __builtin_cpu_is("amd") && (features & kAvx512Bf16);
#else
  return false;
#endif
}

const int kUsable = CountUsable();
const bool kDotsPairsFast = DotsPairsFast();
std::atomic<int> active{kUsable - 1};

}  // namespace

InstructionSet ActiveInstructionSet() { return InstructionSet(active.load()); }

bool HasFastPairProducts() {
  return kDotsPairsFast && ActiveInstructionSet() == InstructionSet::kAvx512;
}

extern "C" const char* tf_roiops_instruction_set_name(int index) {
  static constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};
  return index >= 0 && index < kUsable ? kNames[index] : nullptr;
}

extern "C" int tf_roiops_instruction_set() { return active; }

extern "C" void tf_roiops_use_instruction_set(int index) {
  if (tf_roiops_instruction_set_name(index)) active = index;
}

}  // namespace tf_roiops::cpu
