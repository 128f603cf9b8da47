#include "xla/base/processor_count.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "xla/base/arithmetic.h"

namespace kiln {
namespace {

std::string ContentsOrNothing(const std::string& path) {
  std::string contents;
  std::ifstream file(path);
  std::getline(file, contents, '\0');
  return contents;
}

// Version 2 keeps "quota period" in one file, version 1 in two. No quota is "max" or -1.
std::optional<int> QuotaOfFolder(const std::string& folder) {
  const std::string text =
      absl::StrCat(ContentsOrNothing(folder + "/cpu.max"), ContentsOrNothing(folder + "/cpu.cfs_quota_us"),
                   ContentsOrNothing(folder + "/cpu.cfs_period_us"));
  const std::vector<std::string_view> words = absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  int64_t quota, period;
  if (words.size() != 2 || !absl::SimpleAtoi(words[0], &quota) || !absl::SimpleAtoi(words[1], &period) ||
      quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return std::min<int64_t>(CeilDivide(quota, period), CPU_SETSIZE);
}

}  // namespace

std::optional<int> CgroupProcessorQuota(std::string_view membership, const std::string& mount) {
  std::optional<int> tightest;
  for (std::string_view line : absl::StrSplit(membership, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::string_view controllers = fields[1];  // None in version 2.
    if (!controllers.empty() && !absl::StrContains(absl::StrCat(",", controllers, ","), ",cpu,")) continue;
    std::string folder = absl::StrCat(mount, "/", controllers);
    for (std::string_view level : absl::StrSplit(fields[2], '/')) {  // The first is empty: the root.
      absl::StrAppend(&folder, "/", level);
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
