// The machines that code is generated for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/codegen/element_features.h"

namespace kiln {

// Whatever makes one also initialises its LLVM back end, so a binary links only the back ends that it names.
struct Target {
  std::string triple;
  std::string cpu;  // On x86 this only tunes the code: `features` alone says which instructions it may use.
  std::vector<std::string> features;  // By LLVM's names, with no '+'.
  ElementFeatures element_features;
  int vector_bytes = 0;  // The width that generated loops should use.
  int vector_registers = 0;
  bool has_masked_memory_ops = false;  // For every element width, and as cheap as plain ones.
  int64_t l1_bytes = 0;                // Of data, per core.
  int64_t l2_bytes = 0;
  bool has_amx = false;   // Generated code never uses it.
  bool optimizes = true;  // Whether LLVM does.

  bool operator==(const Target&) const = default;
};

// This machine, within the limits that the options set. Cheap after the first call.
absl::StatusOr<Target> HostTarget(const Options& options);

inline constexpr std::string_view kCpuTargetNames[] = {"host", "x86-64-v3", "x86-64-v4", "aarch64"};
// The same for any of those names. All but the first stand for a typical processor of their kind.
absl::StatusOr<Target> CpuTarget(std::string_view name, const Options& options);

}  // namespace kiln
