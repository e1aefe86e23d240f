// Errors travel as exceptions up to whichever adapter called us, and no further.
#pragma once

#include <sstream>
#include <stdexcept>

namespace tf_roiops {

// The caller's mistake. Any other exception is a failure of the machine.
struct BadInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class... Parts>
[[noreturn]] __attribute__((cold, noinline)) void Refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts) << '.';
  throw BadInput(message.str());
}

}  // namespace tf_roiops
