#include "xla/pjrt/topology.h"

#include <algorithm>
#include <climits>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "xla/base/status.h"
#include "xla/pjrt/entry_points.h"

namespace kiln::pjrt {
namespace {

// The other side makes its errors with this, so that the plugin can read them.
using MakeError = Error* (*)(absl::StatusCode code, const char* message, size_t size);
constexpr MakeError kMakeError = [](absl::StatusCode code, const char* message, size_t size) {
  return ToError(absl::Status(code, {message, size}));
};

struct GetArguments {
  Header header = {sizeof(GetArguments)};
  Text key;
  int timeout_milliseconds;
  const MakeError* make_error = &kMakeError;
  void* argument;
  char* value = nullptr;
  size_t value_size = 0;
  void (*release)(char*) = nullptr;
};

struct PutArguments {
  Header header = {sizeof(PutArguments)};
  Text key, value;
  const MakeError* make_error = &kMakeError;
  void* argument;
};

template <typename Arguments>
absl::Status Call(void* function, Arguments& arguments) {
  return TakeStatus(reinterpret_cast<Error* (*)(Arguments*)>(function)(&arguments));
}

std::string KeyOf(int process) { return absl::StrCat("topology/", process); }
constexpr std::string_view kWholeKey = "topology/all";

absl::StatusOr<proto::Topology> Fetch(const KeyValueStore& store, std::string_view key, int process,
                                      absl::Time deadline) {
  const absl::StatusOr<std::string> bytes = store.get(key, deadline - absl::Now());
  if (!bytes.ok()) {
    return absl::Status(
        bytes.status().code(),
        absl::StrCat("process ", process, " has not started Kiln: ", bytes.status().message()));
  }
  proto::Topology topology;
  KILN_REQUIRE(topology.ParseFromString(*bytes), "the device list of process ", process, " is malformed");
  return topology;
}

}  // namespace

KeyValueStore KeyValueCallbacks::AsStore() const {
  if (get == nullptr || put == nullptr) return {};
  return {.put =
              [*this](std::string_view key, std::string_view value) {
                PutArguments arguments{.key = key, .value = value, .argument = put_argument};
                return Call(put, arguments);
              },
          .get = [*this](std::string_view key, absl::Duration timeout) -> absl::StatusOr<std::string> {
            const int64_t milliseconds = std::clamp<int64_t>(absl::ToInt64Milliseconds(timeout), 1, INT_MAX);
            GetArguments arguments{
                .key = key, .timeout_milliseconds = static_cast<int>(milliseconds), .argument = get_argument};
            KILN_RETURN_IF_ERROR(Call(get, arguments));
            std::string value(arguments.value, arguments.value_size);
            arguments.release(arguments.value);
            return value;
          }};
}

proto::Topology::Device Describe(const kiln::Device& processor, int process,
                                 std::optional<int64_t> partition) {
  const DeviceDescription& description = processor.description();
  proto::Topology::Device device;
  device.set_process(process);
  if (partition.has_value()) device.set_partition(*partition);
  device.set_kind(processor.is_host() ? "cpu" : description.name);
  if (processor.is_host()) return device;
  device.set_platform(processor.platform());
  device.set_core_count(description.multiprocessors);
  device.set_compute_capability(processor.platform() == "rocm" ? description.target
                                                               : absl::StrCat(description.compute_major, ".",
                                                                              description.compute_minor));
  return device;
}

// The first process gathers the lists, so that the service answers a linear number of requests.
absl::StatusOr<proto::Topology> ExchangeTopologies(const proto::Topology& local, int process,
                                                   int process_count, const KeyValueStore& store,
                                                   absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  if (process != 0) {
    KILN_RETURN_IF_ERROR(store.put(KeyOf(process), local.SerializeAsString()));
    return Fetch(store, kWholeKey, 0, deadline);
  }
  proto::Topology whole = local;
  for (int other = 1; other < process_count; ++other) {
    KILN_ASSIGN_OR_RETURN(const proto::Topology theirs, Fetch(store, KeyOf(other), other, deadline));
    whole.MergeFrom(theirs);
  }
  KILN_RETURN_IF_ERROR(store.put(kWholeKey, whole.SerializeAsString()));
  return whole;
}

}  // namespace kiln::pjrt
