// What PJRT has no place for passes between the plugin and the `kiln` package through plain C functions. The
// package calls them with ctypes, so the plugin depends on no version of Python.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "xla/runtime/run_context.h"

namespace kiln::pjrt {

// `callable` is a Python object. The GIL need not be held.
absl::Status CallPython(void* callable, const HostCall& call);

// Hands a serialized OpSharding to the `jax.debug.inspect_array_sharding` callback that has this key.
absl::Status ReportShardingToPython(std::string_view key, std::string_view sharding);

}  // namespace kiln::pjrt
