#include "xla/tuning/table_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "xla/base/file.h"
#include "xla/base/status.h"

namespace kiln::tuning {

absl::StatusOr<TuningTable> UpdateTable(const std::string& path,
                                        absl::FunctionRef<void(TuningTable&)> change) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path file = fs::weakly_canonical(fs::absolute(path, error), error);  // A link stays a link.
  if (!error) fs::create_directories(file.parent_path(), error);
  KILN_REQUIRE(!error, "cannot write ", path, ": ", error.message());

  // The lock is on the folder, since the file is replaced.
  const int folder = open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path));
  const absl::Cleanup unlock = [folder] { close(folder); };
  flock(folder, LOCK_EX);  // Some network file systems cannot, and then only runs that overlap are at risk.

  TuningTable table;
  const fs::file_status status = fs::status(file, error);
  if (fs::exists(status)) {
    KILN_REQUIRE(fs::is_regular_file(status), "cannot write ", path, ": it is not a regular file");
    KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    KILN_ASSIGN_OR_RETURN(table, TuningTable::Parse(text, path));
  }
  change(table);
  KILN_RETURN_IF_ERROR(WriteFile(file, table.ToText()));
  return table;
}

}  // namespace kiln::tuning
