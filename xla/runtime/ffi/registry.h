// The process's custom-call targets, and the types that their state and user data may have. Thread-safe.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

struct CustomCallTarget {
  // As JAX numbers them: false is version 0, a plain C function; true is version 1, an XLA_FFI_Handler a
  // stage.
  bool is_typed = true;
  void* instantiate = nullptr;
  void* prepare = nullptr;
  void* initialize = nullptr;
  void* execute = nullptr;
  bool operator==(const CustomCallTarget&) const = default;
};

// Registering the same target again does nothing; another one under a name that is taken is an error.
// `platform` is a Device's or XLA's name for it, in any case: "cpu" means "host" and "gpu" means "cuda".
absl::Status RegisterCustomCallTarget(std::string_view name, const CustomCallTarget& target,
                                      std::string_view platform = "host");
absl::StatusOr<CustomCallTarget> FindCustomCallTarget(std::string_view name,
                                                      std::string_view platform = "host");

// Returns the type's id: `id` itself, or a fresh one if that is 0. A name keeps the id that it was first
// given. `deleter`, which may be null, destroys a value of the type.
absl::StatusOr<int64_t> RegisterForeignType(std::string_view name, int64_t id, void (*deleter)(void*));
void DestroyForeignValue(int64_t type_id, void* value);

}  // namespace kiln
