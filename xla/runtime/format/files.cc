#include "xla/runtime/format/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "xla/base/file.h"
#include "xla/base/literal.h"
#include "xla/base/status.h"

namespace kiln::format {
namespace {

absl::Status Failure(std::string_view action, std::string_view path) {
  const int cause = errno;
  return absl::ErrnoToStatus(cause, absl::StrCat("cannot ", action, " ", path));
}

bool WriteAll(int descriptor, const absl::Cord& contents) {
  for (std::string_view chunk : contents.Chunks()) {
    while (!chunk.empty()) {
      const ssize_t count = write(descriptor, chunk.data(), chunk.size());
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) chunk.remove_prefix(count);
    }
  }
  return true;
}

// Where `path` leads, even if nothing is there yet.
std::filesystem::path FollowLinks(std::filesystem::path path) {
  for (std::error_code error;;) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) return path;
    path = path.parent_path() / target;
  }
}

}  // namespace

SharedBytes SharedBytes::CopyOf(std::string_view bytes) {
  const auto copy = std::make_shared<Literal>(
      Shape{ElementType::kU8, {std::ssize(bytes)}},
      absl::MakeSpan(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()));
  return {{reinterpret_cast<const char*>(copy->bytes().data()), bytes.size()}, copy};
}

absl::Cord SharedBytes::Share(std::string_view part) const {
  return absl::MakeCordFromExternal(part, [owner = owner] {});
}

absl::Cord CordOf(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return SharedBytes{*owner, owner}.Share(*owner);
}

absl::StatusOr<SharedBytes> MapFile(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
    KILN_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path));
    return SharedBytes::CopyOf(contents);
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Failure("read", path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  if (fstat(descriptor, &status) != 0) return Failure("read", path);  // It may just have been replaced.
  const size_t size = status.st_size;
  void* const data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0);
  if (data == MAP_FAILED) return Failure("map", path);
  return SharedBytes{{static_cast<const char*>(data), size},
                     std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

absl::Status ReplaceFile(const std::string& path, const absl::Cord& contents) {
  struct stat old;
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return Failure("write", path);  // A cycle of links, for one.
  if (exists && !S_ISREG(old.st_mode)) return WriteFile(path, std::string(contents));
  if (exists && access(path.c_str(), W_OK) != 0) return Failure("write", path);

  const std::filesystem::path destination = FollowLinks(path);
  std::random_device random;
  const std::filesystem::path temporary =
      destination.parent_path() / absl::StrCat(".kiln-", absl::Hex(random()), absl::Hex(random()));
  const mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return Failure("write", path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  if (exists) fchmod(descriptor, mode);  // The umask may have narrowed it. Not every file system has modes.
  if (WriteAll(descriptor, contents) && fsync(descriptor) == 0 &&
      rename(temporary.c_str(), destination.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status failure = Failure("write", path);
  unlink(temporary.c_str());
  return failure;
}

}  // namespace kiln::format
