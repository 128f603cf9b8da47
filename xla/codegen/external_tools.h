// Programs that finish what LLVM starts: assemblers and linkers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace kiln {

// Looks in `folders`, then along PATH.
absl::StatusOr<std::string> FindProgram(std::string_view name, absl::Span<const std::string> folders = {});

// No shell reads `command`. If the program fails, the error holds what it printed.
absl::Status RunProgram(const std::vector<std::string>& command);

// Only its owner can enter it, and it goes with all that it holds.
class TemporaryFolder {
 public:
  static absl::StatusOr<TemporaryFolder> Create();
  TemporaryFolder(TemporaryFolder&& other) noexcept;
  ~TemporaryFolder();

  std::string PathOf(std::string_view name) const;

 private:
  TemporaryFolder() = default;

  std::string path_;
};

}  // namespace kiln
