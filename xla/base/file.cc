#include "xla/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <system_error>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "xla/base/limits.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

absl::Status Failure(std::string_view action, std::string_view path) {
  const int cause = errno;
  return absl::ErrnoToStatus(cause, absl::StrCat("cannot ", action, " ", path));
}

// Closes the descriptor that it is given, which is negative if opening failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  const int number_;
};

absl::Status CheckSize(std::string_view path, int64_t size, int64_t limit) {
  if (size <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot read ", path, ": it is larger than the limit of ", limit, " bytes"));
}

// Zero if the file does not know it, as a pipe does not.
absl::StatusOr<int64_t> CheckedSize(const Descriptor& file, std::string_view path, int64_t limit) {
  struct stat status;
  if (file.get() < 0 || fstat(file.get(), &status) != 0) return Failure("read", path);
  // Such as /dev/zero, which would fill the memory before it reached the limit.
  if (char byte; S_ISCHR(status.st_mode) && !isatty(file.get()) && read(file.get(), &byte, 1) != 0) {
    return InvalidArgument("cannot read ", path, ": it is a device");
  }
  const int64_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
  KILN_RETURN_IF_ERROR(CheckSize(path, size, std::min(limit, kMaxFileBytes)));
  return size;
}

absl::StatusOr<std::string> ReadAll(const Descriptor& file, std::string_view path, int64_t expected_size,
                                    int64_t limit) {
  limit = std::min(limit, expected_size > 0 ? kMaxFileBytes : kMaxPipedBytes);
  std::string contents;
  RequireRoomFor(expected_size);
  contents.reserve(expected_size);
  char block[1 << 16];
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block, sizeof block))) {
    if (count < 0) return Failure("read", path);
    KILN_RETURN_IF_ERROR(CheckSize(path, std::ssize(contents) + count, limit));
    contents.append(block, count);
  }
  return contents;
}

bool WriteAll(const Descriptor& file, const absl::Cord& contents) {
  if (file.get() < 0) return false;
  for (std::string_view chunk : contents.Chunks()) {
    while (!chunk.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(write(file.get(), chunk.data(), chunk.size()));
      if (count < 0) return false;
      chunk.remove_prefix(count);
    }
  }
  return true;
}

// One file's new contents, which wait in a hidden file beside it until they are committed.
class Replacement {
 public:
  Replacement() = default;
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  // These set errno when they fail.
  bool Prepare(const FileContents& file, Flush flush) {
    struct stat old;
    const bool exists = stat(file.path.c_str(), &old) == 0;
    if (!exists && errno != ENOENT) return false;  // A cycle of links, for one.
    if (const int number = FollowLinks(file.path); number >= 0) {
      std::fflush(nullptr);  // What was printed before comes first.
      return WriteAll(Descriptor(fcntl(number, F_DUPFD_CLOEXEC, 0)), file.contents);
    }
    if (exists && !S_ISREG(old.st_mode)) {
      return WriteAll(Descriptor(open(file.path.c_str(), O_WRONLY | O_CLOEXEC)), file.contents);
    }
    if (exists && access(file.path.c_str(), W_OK) != 0) return false;

    std::random_device random;
    const fs::path temporary =
        destination_.parent_path() / absl::StrCat(".kiln-", absl::Hex(random()), absl::Hex(random()));
    const mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    const Descriptor output(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (output.get() < 0) return false;
    temporary_ = temporary;
    if (exists)
      fchmod(output.get(), mode);  // The umask may have narrowed it. Not every file system has modes.
    if (!WriteAll(output, file.contents)) return false;
    // A network file system reports a full disk only when the file is flushed or closed.
    return (flush == Flush::kYes ? fsync(output.get()) : close(dup(output.get()))) == 0;
  }

  bool Commit() {
    if (!temporary_.empty() && rename(temporary_.c_str(), destination_.c_str()) != 0) return false;
    temporary_.clear();
    return true;
  }

 private:
  // Finds where `path` leads, even if nothing is there yet. Returns the number of the descriptor that it
  // names, or -1: the file behind one must not be replaced, since the shell may be appending to it.
  int FollowLinks(const fs::path& path) {
    destination_ = path;
    for (std::error_code error;;) {
      const fs::path target = fs::read_symlink(destination_, error);
      if (error) return -1;
      if (int number; absl::SimpleAtoi(destination_.filename().native(), &number) &&
                      fs::equivalent(destination_.parent_path(), "/proc/self/fd", error)) {
        return number;
      }
      destination_ = destination_.parent_path() / target;
    }
  }

  fs::path destination_, temporary_;
};

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  KILN_ASSIGN_OR_RETURN(const int64_t size, CheckedSize(file, path, limit));
  return CatchingOutOfMemory([&] { return ReadAll(file, path, size, limit); });
}

absl::StatusOr<SharedBytes> MapFile(const std::string& path, int64_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  KILN_ASSIGN_OR_RETURN(const size_t size, CheckedSize(file, path, limit));
  if (size == 0) {
    KILN_ASSIGN_OR_RETURN(const std::string contents, ReadAll(file, path, 0, limit));
    return SharedBytes::CopyOf(contents);
  }
  void* const data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0);
  if (data == MAP_FAILED) return Failure("map", path);
  return SharedBytes{{static_cast<const char*>(data), size},
                     std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

absl::Status WriteFile(const std::string& path, std::string_view contents, Flush flush) {
  return WriteFiles({{path, BorrowedCord(contents)}}, flush);
}

absl::Status WriteFiles(absl::Span<const FileContents> files, Flush flush) {
  std::vector<Replacement> replacements(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    if (!replacements[i].Prepare(files[i], flush)) return Failure("write", files[i].path);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (!replacements[i].Commit()) return Failure("write", files[i].path);
  }
  return absl::OkStatus();
}

}  // namespace kiln
