// Shardings as JAX reads them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "xla/hlo/sharding.h"

namespace kiln {

std::string SerializeAsOpSharding(const Sharding& sharding, int64_t device_count);

// While it lives, it hears of the operand of each InspectSharding call that this thread partitions.
class ScopedShardingInspector {
 public:
  // `key` is the call's backend_config.
  using Function = std::function<absl::Status(std::string_view key, std::string_view op_sharding)>;

  explicit ScopedShardingInspector(Function function);
  ScopedShardingInspector(const ScopedShardingInspector&) = delete;
  ScopedShardingInspector& operator=(const ScopedShardingInspector&) = delete;
  ~ScopedShardingInspector();

  static absl::Status Report(std::string_view key, const Sharding& sharding, int64_t device_count);

 private:
  Function function_;
  ScopedShardingInspector* outer_;
};

}  // namespace kiln
