// The bytes of an artifact file: a header, a table of sections, and the sections. Numbers are little-endian.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kiln::format {

inline constexpr std::string_view kMagic = "KILNEXE\n";
inline constexpr uint32_t kFormatVersion = 2;
inline constexpr uint64_t kSectionAlignment = 64;

// The same in every version.
struct Preamble {
  char magic[kMagic.size()];
  uint32_t format_version;
  uint32_t checksum;  // CRC-32C of the rest of the file.
};

// Follows the preamble. The first section is the manifest.
struct Header {
  uint64_t file_size;
  uint64_t section_count;
};

// The sections are the program, the source, the objects, and a shape and then data for each constant.
struct Version1Header {
  uint32_t object_count;
  uint32_t constant_count;
};

// A table of these follows the header.
struct Section {
  uint64_t offset;
  uint64_t size;
};

}  // namespace kiln::format
