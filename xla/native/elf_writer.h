// Writes a relocatable ELF file, 64-bit and little-endian, with one section for each kind of contents.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln::native {

// Refers to the bytes and names that it is given.
class ElfWriter {
 public:
  enum class Segment { kCode, kConstants, kData, kZeros, kThreadData, kThreadZeros };
  static constexpr int kSegmentCount = 6;
  static bool IsPerThread(Segment segment) { return segment >= Segment::kThreadData; }

  struct Symbol {
    std::string_view name;
    std::optional<Segment> segment;  // None if it is undefined.
    int64_t offset, size;
    int type, binding;
  };
  struct Relocation {
    int64_t offset;
    uint32_t type;
    int symbol;  // As AddSymbol returned it.
    int64_t addend;
  };

  // Returns the offset in the segment. `contents` is empty in a segment of zeros.
  int64_t Append(Segment segment, std::string_view contents, int64_t size, int64_t alignment);
  int AddSymbol(const Symbol& symbol);
  void AddRelocation(Segment segment, const Relocation& relocation);

  std::string Write(int machine) const;

 private:
  struct Contents {
    std::vector<std::pair<int64_t, std::string_view>> pieces;  // With their offsets.
    int64_t size = 0, alignment = 1;
    std::vector<Relocation> relocations;
  };

  std::array<Contents, kSegmentCount> segments_;
  std::vector<Symbol> symbols_;
};

}  // namespace kiln::native
