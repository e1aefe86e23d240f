// How shared code reaches a family's part of a back end, or of the fuzzer, without naming it.
#pragma once

#include <map>
#include <stdexcept>

#include "cc/core/spec.h"

namespace tf_roiops {

// There is one table for each type of entry.
template <class Entry>
class FamilyTable {
 public:
  // Call it from a TF_ROIOPS_REGISTRATION function.
  static void Add(std::string_view family, Entry entry) { Entries().emplace(family, entry); }

  static const Entry& Of(const OpSpec& spec) {
    const auto found = Entries().find(spec.family);
    if (found == Entries().end()) throw std::logic_error("this back end does not have the op.");
    return found->second;
  }

 private:
  // Never destroyed, as kernels may outlive static objects.
  static std::map<std::string_view, Entry>& Entries() {
    static auto& entries = *new std::map<std::string_view, Entry>;
    return entries;
  }
};

}  // namespace tf_roiops
