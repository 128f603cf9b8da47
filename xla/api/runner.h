// Runs a loaded program on its caller's memory, and waits for it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/api/loader.h"
#include "xla/stream_executor/device.h"

namespace kiln {

// Thread-safe.
class Runner {
 public:
  using Addresses = absl::Span<void* const>;
  enum class Memory { kHost, kDevice };

  static absl::StatusOr<std::unique_ptr<Runner>> Create(LoadedVariant loaded);

  const LoadedVariant& loaded() const { return loaded_; }
  absl::Status Run(Addresses arguments, Addresses results, Memory memory) const;

 private:
  struct Array {
    int64_t size, alignment;
  };
  explicit Runner(LoadedVariant loaded) : loaded_(std::move(loaded)) {}

  absl::Status Check(std::string_view role, absl::Span<const Array> arrays, Addresses addresses,
                     int64_t least_alignment) const;
  absl::Status Enqueue(Addresses arguments, Addresses results) const;
  absl::Status EnqueueWithCopies(Addresses arguments, Addresses results,
                                 std::vector<DeviceMemory>& copies) const;

  const LoadedVariant loaded_;
  std::vector<Array> parameters_, results_;
  mutable std::mutex stream_mutex_;
  std::unique_ptr<Stream> stream_;  // Null on the host.
};

}  // namespace kiln
