#include "cc/cuda/launch_failure.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <sstream>

namespace tf_roiops::cuda {
namespace {

enum class Cause { kArchitecture, kDriver, kOther };

Cause CauseOf(cudaError_t error) {
  switch (error) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorInvalidKernelImage:
    // With machine code for the card, the driver would have had no PTX to compile.
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorInvalidPtx:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return Cause::kArchitecture;
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return Cause::kDriver;
    default:
      return Cause::kOther;
  }
}

struct Card {
  std::string name = "unknown";
  int architecture = 0;
};

// Asks the driver, since the runtime answers nothing if the driver is too old for it.
Card CurrentCard() {
  Card card;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return card;
  const auto current = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuCtxGetDevice"));
  const auto name_of = reinterpret_cast<int (*)(char*, int, int)>(dlsym(driver, "cuDeviceGetName"));
  const auto capability =
      reinterpret_cast<int (*)(int*, int*, int)>(dlsym(driver, "cuDeviceComputeCapability"));
  int device = 0, major = 0, minor = 0;
  char name[256] = {};
  if (current) current(&device);
  if (name_of && !name_of(name, sizeof name - 1, device)) card.name = name;
  if (capability && !capability(&major, &minor, device)) card.architecture = 10 * major + minor;
  return card;
}

std::string Dotted(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace

std::string ExplainLaunchFailure(int error, std::initializer_list<int> built) {
  std::ostringstream text;
  text << "a CUDA launch failed: " << cudaGetErrorString(cudaError_t(error)) << '.';
  const Cause cause = CauseOf(cudaError_t(error));
  if (cause == Cause::kOther) return text.str();

  const Card card = CurrentCard();
  int driver = 0;
  cudaDriverGetVersion(&driver);
  text << " The card is " << card.name;
  if (card.architecture) text << " (sm_" << card.architecture << ")";
  text << ", and its driver runs CUDA " << Dotted(driver) << ". tf_roiops was built with CUDA "
       << Dotted(CUDART_VERSION) << " for";
  for (const int architecture : built) text << " sm_" << architecture / 10;
  if (cause == Cause::kArchitecture) {
    text << ". Reinstall it from source on this machine, or with TF_ROIOPS_CUDA_ARCHS="
         << card.architecture << '.';
  } else if (CUDART_VERSION >= 13000) {
    text << ". Update the driver to 580 or later, or use the prebuilt wheel, which runs from 525.";
  } else {
    text << ". Update the driver to 525 or later.";
  }
  return text.str();
}

}  // namespace tf_roiops::cuda
