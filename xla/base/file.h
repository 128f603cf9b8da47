// Whole files. Errors name the path and the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "xla/base/shared_bytes.h"

namespace kiln {

// A regular file of more than kMaxFileBytes is refused unread, and a pipe once it has given kMaxPipedBytes.
// `limit` lowers both.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit = INT64_MAX);

// Maps a regular file, and reads any other. Writing to the path afterwards leaves these bytes as they were.
absl::StatusOr<SharedBytes> MapFile(const std::string& path, int64_t limit = INT64_MAX);

// Whether a write waits for the disk, and so outlasts a power cut. Dumps and scratch files need not.
enum class Flush : bool { kNo, kYes };

// Whether the disk fills up or the process is killed, `path` names either the file that it did before or the
// whole new one. A file that is replaced passes on its permissions, and a symbolic link is followed. A pipe,
// a device or an open descriptor such as /dev/stdout is simply written to.
absl::Status WriteFile(const std::string& path, std::string_view contents, Flush flush = Flush::kYes);

// The same for files that belong together: none is replaced until all have been written.
struct FileContents {
  std::string path;
  absl::Cord contents;
};
absl::Status WriteFiles(absl::Span<const FileContents> files, Flush flush = Flush::kYes);

}  // namespace kiln
