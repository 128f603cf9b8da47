// How many processors this process may keep busy.
#pragma once

#include <cstdint>
#include <optional>

#include "xla/base/system_files.h"

namespace kiln {

// The processors of the affinity mask, or fewer if a cgroup has a quota.
int AvailableProcessors(const SystemFiles& files = {});

// The tightest of this process's cgroups and their ancestors, rounded up to whole processors.
std::optional<int64_t> CgroupProcessorQuota(const SystemFiles& files);

}  // namespace kiln
