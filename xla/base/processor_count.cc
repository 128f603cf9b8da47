#include "xla/base/processor_count.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "xla/base/arithmetic.h"

namespace kiln {

int AvailableProcessors(const SystemFiles& files) {
  cpu_set_t mask;
  // The call fails only on a machine with more processors than the mask has bits.
  int64_t count = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : CPU_SETSIZE;
  if (const std::optional<int64_t> quota = CgroupProcessorQuota(files)) count = std::min(count, *quota);
  return static_cast<int>(count);
}

std::optional<int64_t> CgroupProcessorQuota(const SystemFiles& files) {
  std::optional<int64_t> tightest;
  for (const std::string& folder : files.CgroupFolders("cpu")) {
    // Version 2 keeps "quota period" in one file, version 1 in two. No quota is "max" or -1.
    const std::string text = files.Read(folder + "/cpu.max") + files.Read(folder + "/cpu.cfs_quota_us") +
                             files.Read(folder + "/cpu.cfs_period_us");
    std::string_view rest = text;
    const int64_t quota = TakeNumber(rest), period = TakeNumber(rest);
    if (quota > 0 && period > 0) tightest = std::min(tightest.value_or(INT64_MAX), CeilDivide(quota, period));
  }
  return tightest;
}

}  // namespace kiln
