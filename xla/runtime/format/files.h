// Files that are used in place, and so must never change under their readers.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace kiln::format {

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

// Maps a regular file, and reads any other.
absl::StatusOr<SharedBytes> MapFile(const std::string& path);

// Writes a new file beside `path`, flushes it to the disk and renames it. A file that is replaced passes on
// its permissions, a symbolic link is followed, and a pipe or device is simply written to.
absl::Status ReplaceFile(const std::string& path, const absl::Cord& contents);

}  // namespace kiln::format
