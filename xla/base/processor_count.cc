#include "xla/base/processor_count.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "xla/base/arithmetic.h"

namespace kiln {
namespace {

// Native output links this file, and so it does without Abseil and streams.
std::string ContentsOrNothing(const std::string& path) {
  std::string contents;
  std::FILE* const file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return contents;
  for (int byte; (byte = std::fgetc(file)) != EOF;) contents.push_back(static_cast<char>(byte));
  std::fclose(file);
  return contents;
}

// Removes the text up to and including the first separator, and returns it without the separator.
std::string_view TakeField(std::string_view& text, std::string_view separators) {
  const std::string_view field = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

// Zero if the field is not one.
int64_t TakeNumber(std::string_view& text) {
  const std::string_view field = TakeField(text, " \n");
  int64_t number = 0;
  std::from_chars(field.data(), field.data() + field.size(), number);
  return number;
}

// Version 2 keeps "quota period" in one file, version 1 in two. No quota is "max" or -1.
std::optional<int> QuotaOfFolder(const std::string& folder) {
  const std::string text = ContentsOrNothing(folder + "/cpu.max") +
                           ContentsOrNothing(folder + "/cpu.cfs_quota_us") +
                           ContentsOrNothing(folder + "/cpu.cfs_period_us");
  std::string_view rest = text;
  const int64_t quota = TakeNumber(rest), period = TakeNumber(rest);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>(CeilDivide(quota, period), CPU_SETSIZE);
}

}  // namespace

std::optional<int> CgroupProcessorQuota(std::string_view membership, const std::string& mount) {
  std::optional<int> tightest;
  while (!membership.empty()) {
    std::string_view line = TakeField(membership, "\n");
    TakeField(line, ":");
    const std::string controllers(TakeField(line, ":"));  // None in version 2.
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (std::string folder = mount + "/" + controllers; !line.empty();) {
      folder.append("/").append(TakeField(line, "/"));  // The first is empty: the root.
      const std::optional<int> quota = QuotaOfFolder(folder);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

int AvailableProcessors() {
  cpu_set_t mask;
  // The call fails only on a machine with more processors than the mask has bits.
  const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : CPU_SETSIZE;
  const std::optional<int> quota =
      CgroupProcessorQuota(ContentsOrNothing("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::min(allowed, quota.value_or(allowed));
}

}  // namespace kiln
