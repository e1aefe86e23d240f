// Given "products", multiplies on two threads. Given an error's number, explains it.
#include <iostream>
#include <thread>

#include "cc/cuda/gemm.h"
#include "cc/cuda/launch_failure.h"

using namespace tf_roiops::cuda;

extern "C" int TakeMostProductsAtOnce();

int ProductsAtOnce(void* stream, void* other_stream) {
  std::thread other([=] { Multiply({}, {other_stream, {}, false}); });
  Multiply({}, {stream, {}, false});
  other.join();
  return TakeMostProductsAtOnce();
}

int main(int, char** arguments) {
  if (const std::string task = arguments[1]; task != "products") {
    std::cout << ExplainLaunchFailure(std::stoi(task), {750, 900});
    return 0;
  }
  char streams[2];
  std::cout << "two streams: " << ProductsAtOnce(streams, streams + 1) << " at once, ";
  std::cout << "one stream: " << ProductsAtOnce(streams, streams) << " at once";
}
