// ZIP archives, as far as NumPy's .npz files use them: stored or deflated members, of any size.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace kiln::tools {

// A member as it lies in its archive. It can stand for a thousand times as many bytes, so look before
// unpacking.
struct PackedMember {
  std::string_view name, packed;
  bool is_deflated;
  uint64_t size;
  uint32_t checksum;

  std::string Head(uint64_t count) const;  // Fewer bytes if it is shorter, or damaged.
  absl::StatusOr<std::string> Unpack() const;
};

struct ZipMember {
  std::string name;
  std::string contents;
};

bool IsZip(std::string_view bytes);
absl::StatusOr<std::vector<PackedMember>> ReadZip(std::string_view archive);  // They refer to `archive`.
std::string WriteZip(absl::Span<const ZipMember> members);                    // Stores them uncompressed.

}  // namespace kiln::tools
