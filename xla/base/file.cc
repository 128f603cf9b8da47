#include "xla/base/file.h"

#include <cerrno>
#include <cstdio>
#include <memory>

#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

absl::Status Failure(std::string_view action, std::string_view path) {
  const int cause = errno;
  return absl::ErrnoToStatus(cause, absl::StrCat("cannot ", action, " ", path));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) return Failure("read", path);
  // A pipe does not know its size, so read until the end.
  std::string contents;
  char block[1 << 14];
  while (const size_t count = std::fread(block, 1, sizeof(block), file.get())) contents.append(block, count);
  if (std::ferror(file.get())) return Failure("read", path);
  return contents;
}

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  const File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0) {
    return Failure("write", path);
  }
  return absl::OkStatus();
}

}  // namespace kiln
