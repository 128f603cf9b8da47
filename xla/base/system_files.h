// Reading the limits that Linux's control groups put on this process. Native output links this file, and so
// it does without Abseil and streams.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// Where the kernel's accounts are. Tests give a folder of their own.
struct SystemFiles {
  std::string Read(const std::string& path) const;  // Empty if there is no such file.
  // Of this process's cgroups that may have this controller, and of their ancestors, in either version.
  std::vector<std::string> CgroupFolders(std::string_view controller) const;

  std::string root;
};

// Removes the text up to and including the first space or newline. Zero if that was no number.
int64_t TakeNumber(std::string_view& text);

}  // namespace kiln
