// The sections of a bytecode file, cut into entries that are decoded only when something refers to them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "xla/translate/vhlo/cursor.h"

namespace kiln::vhlo {

inline constexpr std::string_view kMagic = "ML\xEFR";

// The version of the container, by what each added.
enum Version : uint8_t {
  kDialectVersions = 1,
  kIsolatedSections = 2,
  kUseOrders = 3,
  kOptionalLocations = 4,
  kProperties = 5,
  kLatestVersion = 6,
};

// Refers to the bytes that it was read from.
struct Tables {
  struct Entry {
    std::string_view dialect;
    std::string_view bytes;
    bool is_text = false;  // In MLIR's syntax, for want of a binary encoding.
  };

  static Tables Read(Cursor file);  // It starts with kMagic.

  std::string_view String(Cursor& cursor, uint64_t position) const;
  std::string_view String(Cursor& cursor) const { return String(cursor, cursor.Number()); }
  // Operations nest in sections too, so that a reader may skip them.
  Cursor NestedOperations(Cursor& cursor) const;

  std::string_view file;
  uint64_t version = 0;
  std::vector<std::string_view> strings, properties;
  std::vector<Entry> operation_names, attributes, types;
  std::string_view operations;
};

}  // namespace kiln::vhlo
