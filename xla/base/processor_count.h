// How many processors this process may keep busy.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

// The processors of the affinity mask, or fewer if a cgroup has a quota.
int AvailableProcessors();

// The tightest CPU quota, rounded up to whole processors, of the cgroups in `membership` (the text of
// /proc/self/cgroup) and their ancestors. `mount` is where the cgroup file systems are.
std::optional<int> CgroupProcessorQuota(std::string_view membership, const std::string& mount);

}  // namespace kiln
