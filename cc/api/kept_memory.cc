// Reads TF_ROIOPS_KEEP_MB as the library loads. See cpu/buffer.h.
#include <cstdio>
#include <cstdlib>

#include "cc/core/scalar.h"
#include "cc/cpu/buffer.h"

namespace tf_roiops {
namespace {

constexpr long long kDefaultMegabytes = 256;

long long Megabytes() {
  const char* text = std::getenv("TF_ROIOPS_KEEP_MB");
  if (!text) return kDefaultMegabytes;
  char* end;
  const long long given = std::strtoll(text, &end, 10);
  if (end != text && !*end) return Clamp(given, 0LL, 1LL << 30);
  std::fprintf(stderr, "tf_roiops: TF_ROIOPS_KEEP_MB must be an integer, got '%s'. Using %lld.\n",
               text, kDefaultMegabytes);
  return kDefaultMegabytes;
}

[[maybe_unused]] const bool kIsSet = (cpu::KeepFreedBytes(Megabytes() << 20), true);

}  // namespace
}  // namespace tf_roiops
