// Turns a fuzzer's bytes into decisions. Once they run out, every decision is the first option.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace tf_roiops::testing {

class Choices {
 public:
  Choices(const uint8_t* data, size_t size) : next_(data), end_(data + size) {}

  int Below(int count) {
    const int low = Byte();
    return (count > 256 ? low + 256 * Byte() : low) % count;
  }
  bool OneIn(int count) { return Below(count) == count - 1; }

  template <class T>
  T Among(std::initializer_list<T> options) {
    return options.begin()[Below(options.size())];
  }

 private:
  int Byte() { return next_ < end_ ? *next_++ : 0; }

  const uint8_t *next_, *end_;
};

}  // namespace tf_roiops::testing
