// What the loader needs of a relocatable x86-64 ELF file, with every index and range checked.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

// Refers to the bytes that it was parsed from.
struct ElfObject {
  struct Section {
    bool is_loaded = false;
    bool is_writable = false;
    int64_t size = 0;
    int64_t alignment = 1;
    std::string_view contents;  // Empty for a section of zeros.
  };
  struct Symbol {
    std::string_view name;
    int section;  // A loaded one, or kElsewhere.
    int64_t offset;
    bool is_global;
  };
  struct Relocation {
    uint32_t type;
    int section;  // A loaded one.
    int64_t offset;
    int symbol;
    int64_t addend;
  };
  static constexpr int kElsewhere = 0;

  static absl::StatusOr<ElfObject> Parse(std::string_view file);

  std::vector<Section> sections;
  std::vector<Symbol> symbols;
  std::vector<Relocation> relocations;
};

}  // namespace kiln
