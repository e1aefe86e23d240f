#include "cc/core/attributes.h"

#include <locale>
#include <sstream>

#include "cc/core/error.h"
#include "cc/core/scalar.h"

namespace tf_roiops {
namespace {

// Not std::from_chars, which reads floats only from GCC 11.
template <class Number>
bool Parse(const std::string& word, Number& number) {
  std::istringstream text(word);
  text.imbue(std::locale::classic());
  return text >> number && text.eof();
}

template <class Words>
std::string Join(const Words& words) {
  std::string text;
  for (const auto& word : words) text.append(text.empty() ? "" : ", ").append(word);
  return "(" + text + ")";
}

}  // namespace

Attributes::Attributes(const std::string& text) {
  std::istringstream entries(text);
  for (std::string entry; entries >> entry;) {
    std::istringstream parts(entry);
    std::string name;
    std::getline(parts, name, '=');
    std::vector<std::string>& words = words_[name];
    for (std::string word; std::getline(parts, word, ',');) words.push_back(word);
  }
}

const std::vector<std::string>& Attributes::Words(const std::string& name) const {
  const auto found = words_.find(name);
  if (found == words_.end()) Refuse(name, " is missing");
  return found->second;
}

int Attributes::Choice(const std::string& name, std::initializer_list<const char*> choices) const {
  const auto& words = Words(name);
  int position = 0;
  for (const char* choice : choices) {
    if (words.size() == 1 && words[0] == choice) return position;
    ++position;
  }
  Refuse(name, " must be one of ", Join(choices), ", got ", Join(words));
}

template <class Real>
std::vector<Real> Attributes::Floats(const std::string& name) const {
  std::vector<Real> values;
  for (const std::string& word : Words(name)) {
    Real& value = values.emplace_back();
    if (!Parse(word, value) || !IsFinite(value)) Refuse(name, " must be finite, got ", word);
  }
  return values;
}
template std::vector<float> Attributes::Floats(const std::string&) const;
template std::vector<double> Attributes::Floats(const std::string&) const;

float Attributes::Float(const std::string& name) const {
  const std::vector<float> values = Floats(name);
  if (values.size() != 1) Refuse(name, " must be one number, got ", Join(Words(name)));
  return values[0];
}

void Attributes::Ints(const std::string& name, int low, int high, int count, int* values) const {
  const auto& words = Words(name);
  bool fits = static_cast<int>(words.size()) == count;
  for (int i = 0; fits && i < count; ++i) {
    fits = Parse(words[i], values[i]) && values[i] >= low && values[i] <= high;
  }
  if (!fits) {
    Refuse(name, " must be ", count, count == 1 ? " integer" : " integers", " from ", low, " to ",
           high, ", got ", Join(words));
  }
}

}  // namespace tf_roiops
