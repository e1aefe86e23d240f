// Draws a call for the fuzzer: an op, its attributes, and its inputs' types and shapes. Most are
// valid, since random shapes would never get past the checks.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/core/op.h"
#include "cc/testing/choices.h"
#include "cc/testing/interface.h"

namespace tf_roiops::testing {

using Sizes = std::vector<int64_t>;

// The op's family draws a valid forward call. This may then make it a gradient op's, and spoil it.
class Drawing {
 public:
  static RoiopsCall Draw(Choices& choices) { return Drawing(choices).Finish(); }

  Choices& choose;
  const OpSpec& spec;

  // Whether the op's name has this in it.
  bool Is(const char* part) const { return spec.name.find(part) != std::string::npos; }

  // Sizes of a batch, of a map, of channels, and of anything else.
  int Images() { return choose.Among({1, 2, 1, 2, 3, 1, 2, 5, 0}); }
  int Side() { return choose.OneIn(16) ? choose.Among({0, 33, 70, 1100}) : 1 + choose.Below(12); }
  int Depth() { return choose.OneIn(4) ? choose.Below(140) : choose.Among({1, 2, 3, 4, 8, 16}); }
  int Few() { return 1 + choose.Below(choose.OneIn(8) ? 40 : 3); }

  void Set(const char* attribute, const Sizes& values);
  void Pick(const char* attribute, std::initializer_list<const char*> words);
  // Sets the attributes of a sliding window, and returns its size.
  Sizes Window();
  RoiopsTensor& Add(const Operand& input, const Sizes& sizes);
  // The first result's, as far as the inputs so far tell.
  Sizes OutputSizes();

 private:
  explicit Drawing(Choices& choices);
  void MoveChannelsFirst();
  void MakeGradient();
  void Spoil();
  RoiopsCall& Finish();

  RoiopsCall call_{};
  std::string op_;
  std::map<std::string, std::string> attributes_;
  DType dtype_;
};

}  // namespace tf_roiops::testing
