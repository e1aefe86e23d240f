// The driver, the runtime and cuBLAS of a machine with one old card.
#include <atomic>
#include <chrono>
#include <cstring>
#include <string>
#include <thread>

namespace {
std::atomic<int> inside, most_inside;
}

extern "C" {

int cuDeviceGetName(char* name, int, int) { return std::strcpy(name, "GTX 1080"), 0; }
int cuDeviceComputeCapability(int* major, int* minor, int) { return *major = 6, *minor = 1, 0; }
int cudaDriverGetVersion(int* version) { return *version = 12020, 0; }
int cudaGetDevice(int* device) { return *device = 0; }
const char* cudaGetErrorString(int error) {
  static std::string text;
  return (text = "error " + std::to_string(error)).c_str();
}

int cublasCreate_v2(void** handle) { return *handle = &inside, 0; }
int cublasSetStream_v2() { return 0; }
int cublasSetMathMode() { return 0; }
// Waits a second for company.
int cublasGemmStridedBatchedEx() {
  if (const int now = ++inside; now > most_inside) most_inside = now;
  for (int waits = 0; waits < 100 && most_inside < 2; ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  --inside;
  return 0;
}

int TakeMostProductsAtOnce() { return most_inside.exchange(0); }
}
