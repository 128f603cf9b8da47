// Large runs of bytes that are passed around without being copied.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/cord.h"

namespace kiln {

// Read-only bytes, aligned to 64, which last as long as any copy of `owner`.
struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  static SharedBytes CopyOf(std::string_view bytes);
  absl::Cord Share(std::string_view part) const;  // `part` lies within `view`.
};

// In one piece. Cord's own constructor from a std::string&& does not link: Abseil was built by GCC, which
// mangles that template's name in another way.
absl::Cord CordOf(std::string bytes);

// Refers to `bytes`, which must outlive every copy of the result.
absl::Cord BorrowedCord(std::string_view bytes);

}  // namespace kiln
