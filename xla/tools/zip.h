// ZIP archives, as far as NumPy's .npz files use them: stored or deflated members, of any size.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace kiln::tools {

struct ZipMember {
  std::string name;
  std::string contents;
  bool operator==(const ZipMember&) const = default;
};

bool IsZip(std::string_view bytes);
absl::StatusOr<std::vector<ZipMember>> ReadZip(std::string_view archive);
std::string WriteZip(absl::Span<const ZipMember> members);  // Stores them uncompressed.

}  // namespace kiln::tools
