#include "xla/pjrt/client_options.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"

namespace kiln::pjrt {

absl::StatusOr<ClientOptions> ClientOptions::From(absl::Span<const NamedValue> values) {
  using enum NamedValue::Kind;
  absl::flat_hash_map<std::string_view, const NamedValue*> by_name;
  for (const NamedValue& value : values) by_name[value.name.view()] = &value;
  absl::Status status;
  const auto find = [&](std::string_view name, NamedValue::Kind kind) -> const NamedValue* {
    const NamedValue* value = by_name[name];
    if (value == nullptr || value->kind == kind) return value;
    status.Update(InvalidArgument("the client option '", name, "' has the wrong type"));
    return nullptr;
  };

  ClientOptions options;
  if (const auto* value = find("platform", kString)) options.platform.assign(value->text, value->count);
  if (const auto* value = find("device_count", kInteger)) options.device_count = value->integer;
  if (const auto* value = find("visible_devices", kIntegerList)) {
    options.visible_devices.assign(value->integers, value->integers + value->count);
  }
  if (const auto* value = find("asynchronous", kInteger)) options.is_asynchronous = value->integer != 0;
  if (const auto* value = find("allocator", kString)) {
    status.Update(options.memory.SetAllocator({value->text, value->count}));
  }
  if (const auto* value = find("preallocate", kBool)) options.memory.preallocate = value->boolean;
  if (const auto* value = find("memory_fraction", kFloat)) options.memory.fraction = value->real;
  if (const auto* value = find("collective_memory_size", kInteger)) {
    options.memory.collective_bytes = value->integer;
  }
  if (const auto* value = find("node_id", kInteger)) options.process = static_cast<int>(value->integer);
  if (const auto* value = find("num_nodes", kInteger)) {
    options.process_count = static_cast<int>(value->integer);
  }
  if (const auto* value = find("partition_index", kInteger)) options.partition = value->integer;
  if (const auto* value = find("mpi_library", kString)) options.mpi_library.assign(value->text, value->count);
  if (const auto* value = find("start_timeout_minutes", kInteger)) {
    options.start_timeout = absl::Minutes(value->integer);
  }
  KILN_RETURN_IF_ERROR(status);

  KILN_REQUIRE(std::isfinite(options.memory.fraction) && options.memory.fraction > 0,
               "XLA_PYTHON_CLIENT_MEM_FRACTION must be positive, not ", options.memory.fraction);
  KILN_REQUIRE(options.process >= 0 && options.process < options.process_count, "there is no process ",
               options.process, " among ", options.process_count);
  return options;
}

}  // namespace kiln::pjrt
