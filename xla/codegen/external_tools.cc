#include "xla/codegen/external_tools.h"

#include <optional>
#include <utility>

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "xla/base/file.h"
#include "xla/base/status.h"

namespace kiln {

absl::StatusOr<std::string> FindProgram(std::string_view name, absl::Span<const std::string> folders) {
  const std::vector<llvm::StringRef> paths(folders.begin(), folders.end());
  llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName(name, paths);
  if (!found) found = llvm::sys::findProgramByName(name);
  if (!found) return absl::NotFoundError(absl::StrCat("the program ", name, " is not on PATH"));
  return *std::move(found);
}

absl::Status RunProgram(const std::vector<std::string>& command) {
  KILN_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string log = folder.PathOf("log");
  const std::vector<llvm::StringRef> words(command.begin(), command.end());
  const std::optional<llvm::StringRef> redirects[] = {"", log, log};
  std::string error;
  if (llvm::sys::ExecuteAndWait(command[0], words, std::nullopt, redirects, 0, 0, &error) == 0) {
    return absl::OkStatus();
  }
  return absl::InternalError(absl::StrCat(command[0], " failed: ", error, ReadFile(log).value_or("")));
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create() {
  llvm::SmallString<128> path;
  std::error_code error = llvm::sys::fs::createUniqueDirectory("kiln", path);
  TemporaryFolder folder;
  if (!error) {
    folder.path_ = path.str();
    error = llvm::sys::fs::setPermissions(path, llvm::sys::fs::owner_all);
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot make a temporary folder");
  return folder;
}

TemporaryFolder::TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}

TemporaryFolder::~TemporaryFolder() {
  if (!path_.empty()) (void)llvm::sys::fs::remove_directories(path_);
}

std::string TemporaryFolder::PathOf(std::string_view name) const { return absl::StrCat(path_, "/", name); }

}  // namespace kiln
