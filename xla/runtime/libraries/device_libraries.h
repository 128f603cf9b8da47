// The libraries of each GPU: the vendor's own, or on the emulator the references behind the same APIs.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/libraries/problem.h"

namespace kiln::libraries {

// Loads and opens the problem's library at its first use. Fails if that is absent, or declines the problem.
// Equal requests share one plan for as long as anyone holds it. Thread-safe.
absl::StatusOr<std::shared_ptr<Plan>> PlanOn(Device& device, const Problem& problem, int64_t workspace_limit);

}  // namespace kiln::libraries
