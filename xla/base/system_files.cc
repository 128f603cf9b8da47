#include "xla/base/system_files.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

namespace kiln {
namespace {

// Removes the text up to and including the first separator, and returns it without the separator.
std::string_view TakeField(std::string_view& text, std::string_view separators) {
  const std::string_view field = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

}  // namespace

std::string SystemFiles::Read(const std::string& path) const {
  std::string contents;
  std::FILE* const file = std::fopen((root + path).c_str(), "re");
  if (file == nullptr) return contents;
  char chunk[4096];
  for (size_t size = sizeof chunk; size == sizeof chunk; contents.append(chunk, size)) {
    size = std::fread(chunk, 1, sizeof chunk, file);
  }
  std::fclose(file);
  return contents;
}

std::vector<std::string> SystemFiles::CgroupFolders(std::string_view controller) const {
  std::vector<std::string> folders;
  const std::string membership = Read("/proc/self/cgroup"), wanted = "," + std::string(controller) + ",";
  for (std::string_view rest = membership; !rest.empty();) {
    std::string_view line = TakeField(rest, "\n");
    TakeField(line, ":");
    const std::string controllers(TakeField(line, ":"));  // None in version 2.
    if (!controllers.empty() && ("," + controllers + ",").find(wanted) == std::string::npos) continue;
    for (std::string folder = "/sys/fs/cgroup/" + controllers; !line.empty();) {
      folders.push_back(folder.append("/").append(TakeField(line, "/")));  // The first is empty: the root.
    }
  }
  return folders;
}

int64_t TakeNumber(std::string_view& text) {
  const std::string_view field = TakeField(text, " \n");
  int64_t number = 0;
  std::from_chars(field.data(), field.data() + field.size(), number);
  return number;
}

}  // namespace kiln
