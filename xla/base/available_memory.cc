#include "xla/base/available_memory.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace kiln {
namespace {

constexpr int64_t kUnlimited = int64_t{1} << 60;
// A look takes about as long as filling two fresh megabytes.
constexpr int64_t kFirstAllowance = 16 << 20, kLargestAllowance = 256 << 20;
// For everything that does not ask, such as reporting the error.
constexpr int64_t kMargin = 16 << 20;

// The bytes in a line such as "MemAvailable:  1024 kB" or "inactive_file 4096".
std::optional<int64_t> BytesAfter(std::string_view label, std::string_view text) {
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, label)) continue;
    line = absl::StripLeadingAsciiWhitespace(line);
    const int64_t number = TakeNumber(line);
    return line == "kB" ? number << 10 : number;
  }
  return std::nullopt;
}

// Nothing if the file is absent, or says "max" or as much.
std::optional<int64_t> BytesIn(const std::string& path, const SystemFiles& files) {
  int64_t bytes;
  return absl::SimpleAtoi(files.Read(path), &bytes) && bytes < kUnlimited ? std::optional(bytes)
                                                                          : std::nullopt;
}

// What the two versions of cgroups call the same things.
struct Names {
  const char *limit, *usage, *active_files, *inactive_files;
};
constexpr Names kVersions[] = {
    {"/memory.max", "/memory.current", "active_file", "inactive_file"},
    {"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
};

// Version 2 limits swap by itself, and version 1 together with memory.
int64_t SwapRoomOfCgroup(const std::string& folder, int64_t unused_memory, const SystemFiles& files) {
  const auto unused = [&](const char* limit, const char* usage) {
    return BytesIn(folder + limit, files).value_or(kUnlimited) - BytesIn(folder + usage, files).value_or(0);
  };
  return std::min(unused("/memory.swap.max", "/memory.swap.current"),
                  unused("/memory.memsw.limit_in_bytes", "/memory.memsw.usage_in_bytes") - unused_memory);
}

std::optional<int64_t> RequestedLimit() {
  static const std::optional<int64_t> limit = [] {
    int64_t bytes;
    const bool is_set = absl::SimpleAtoi(absl::NullSafeStringView(std::getenv("KILN_MEMORY_LIMIT")), &bytes);
    return is_set && bytes > 0 ? std::optional(bytes) : std::nullopt;
  }();
  return limit;
}

}  // namespace

int64_t MemoryLimit() {
  if (const std::optional<int64_t> requested = RequestedLimit()) return *requested;
  const SystemFiles files;
  int64_t limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : files.CgroupFolders("memory")) {
    for (const Names& names : kVersions) {
      limit = std::min(limit, BytesIn(folder + names.limit, files).value_or(kUnlimited));
    }
  }
  return limit;
}

int64_t MeasureRoom(int64_t held, const SystemFiles& files) {
  const std::string machine = files.Read("/proc/meminfo"), process = files.Read("/proc/self/status");
  const int64_t swap = BytesAfter("SwapFree:", machine).value_or(0);
  int64_t room = BytesAfter("MemAvailable:", machine).value_or(kUnlimited) + swap;
  for (const std::string& folder : files.CgroupFolders("memory")) {
    for (const Names& names : kVersions) {
      const std::optional<int64_t> limit = BytesIn(folder + names.limit, files);
      if (!limit) continue;
      const int64_t unused = *limit - BytesIn(folder + names.usage, files).value_or(0);
      const std::string statistics = files.Read(folder + "/memory.stat");
      const int64_t cached = BytesAfter(names.active_files, statistics).value_or(0) +
                             BytesAfter(names.inactive_files, statistics).value_or(0);
      room = std::min(room, unused + cached + std::min(swap, SwapRoomOfCgroup(folder, unused, files)));
    }
  }
  // The system counts only what has been written.
  const int64_t written =
      BytesAfter("RssAnon:", process).value_or(held) + BytesAfter("VmSwap:", process).value_or(0);
  return room - std::max<int64_t>(held - written, 0);
}

bool HasRoomFor(int64_t size, int64_t held) {
  if (const std::optional<int64_t> requested = RequestedLimit()) return size <= *requested - held;
  static std::atomic<int64_t> allowance = kFirstAllowance;  // What may be granted without a look.
  if (size <= kLargestAllowance && (allowance -= size) >= 0) return true;
  const int64_t left = MeasureRoom(held) - kMargin - size;
  allowance = std::clamp<int64_t>(left / 2, 0, kLargestAllowance);
  return left >= 0;
}

}  // namespace kiln
