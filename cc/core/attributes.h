// An op's attributes as text, the one form in which TensorFlow, XLA and the C interface pass them:
// "a_pair=7,7 a_float=0.125 a_flag=1 a_word=avg".
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <vector>

namespace tf_roiops {

// Every getter refuses a value that is missing or out of range.
class Attributes {
 public:
  explicit Attributes(const std::string& text);

  bool Has(const std::string& name) const { return words_.count(name); }
  const std::vector<std::string>& Words(const std::string& name) const;
  // The position of the value among `choices`.
  int Choice(const std::string& name, std::initializer_list<const char*> choices) const;
  bool Flag(const std::string& name) const { return Choice(name, {"0", "1"}); }
  template <class Real = float>
  std::vector<Real> Floats(const std::string& name) const;
  float Float(const std::string& name) const;
  void Ints(const std::string& name, int low, int high, int count, int* values) const;

 private:
  std::map<std::string, std::vector<std::string>> words_;
};

}  // namespace tf_roiops
