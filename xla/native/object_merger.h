// Joins relocatable ELF files into one, as `ld -r` and `objcopy` together would, so that making an object for
// any architecture needs no tools.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln::native {

struct MergeInputs {
  std::vector<std::string_view> objects;  // At least one: 64-bit, little-endian, and of one architecture.
  std::vector<std::pair<std::string, std::string_view>> constants;  // Symbols, and their bytes.
  std::vector<std::pair<std::string, std::string>> exports;         // Functions, and their new names.
};

// Keeps only the sections that the exports reach. Every other symbol that an input defines becomes local.
absl::StatusOr<std::string> MergeObjects(const MergeInputs& inputs);

}  // namespace kiln::native
