// Where processes leave notes for each other before they are connected: in JAX, the coordination service.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace kiln {

// Any thread may call these. Each key is put once.
struct KeyValueStore {
  std::function<absl::Status(std::string_view key, std::string_view value)> put;
  // Waits for the key to be put.
  std::function<absl::StatusOr<std::string>(std::string_view key, absl::Duration timeout)> get;
};

}  // namespace kiln
