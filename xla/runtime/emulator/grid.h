// Runs GPU kernels on the host, with blocks, warps and lanes in shuffled order.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/emulator/grid_abi.h"
#include "xla/runtime/loaded_code.h"

namespace kiln {

// Valid as long as its module. Thread-safe.
class EmulatedKernel {
 public:
  int64_t warp_size() const { return description_->warp_size; }
  // How much of each argument the kernel may touch.
  absl::Span<const int64_t> argument_bytes() const;

  // Runs on the pool, and waits. Fails on an access that is misaligned or out of bounds, on a race in shared
  // memory, and on a barrier or warp operation that some threads never reach.
  absl::Status Run(int64_t blocks, int64_t threads, int64_t shared_bytes,
                   absl::Span<void* const> arguments) const;

 private:
  friend class EmulatedModule;

  std::string name_;
  EmulatedFunction function_ = nullptr;
  const EmulatedDescription* description_ = nullptr;
};

class EmulatedModule {
 public:
  static absl::StatusOr<std::unique_ptr<EmulatedModule>> Load(std::string_view image);

  absl::StatusOr<EmulatedKernel> Find(std::string_view symbol) const;

 private:
  std::unique_ptr<LoadedCode> code_;
};

}  // namespace kiln
