#include "xla/pjrt/client.h"

#include <chrono>
#include <numeric>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/debugging/leak_check.h"
#include "xla/base/options.h"
#include "xla/base/status.h"
#include "xla/pjrt/client_options.h"
#include "xla/pjrt/entry_points.h"
#include "xla/pjrt/topology.h"
#include "xla/pjrt/version.h"
#include "xla/runtime/platforms.h"

namespace kiln::pjrt {
namespace {

constexpr std::chrono::seconds kPatienceAtExit{1};
constexpr int64_t kMostLocalDevices = 1 << 16;

using LocalDevices = std::vector<std::unique_ptr<client::Device>>;

absl::StatusOr<int64_t> DeviceCount(const Platform& platform, const ClientOptions& options) {
  if (options.device_count.has_value()) return *options.device_count;
  if (options.platform != "host" && !options.platform.starts_with("emulator")) return platform.device_count();
  KILN_ASSIGN_OR_RETURN(const Options flags, Options::FromEnvironment());
  return flags.force_host_platform_device_count;
}

absl::StatusOr<LocalDevices> OpenDevices(Platform& platform, const ClientOptions& options) {
  const bool is_host = options.platform == "host";
  std::vector<int64_t> ordinals = options.visible_devices;
  if (ordinals.empty()) {
    KILN_ASSIGN_OR_RETURN(const int64_t count, DeviceCount(platform, options));
    KILN_REQUIRE(count > 0 && count <= kMostLocalDevices, "the number of devices must be from 1 to ",
                 kMostLocalDevices, ", not ", count);
    ordinals.resize(count);
    absl::c_iota(ordinals, 0);
  }
  LocalDevices devices;
  for (const int64_t ordinal : ordinals) {
    KILN_REQUIRE(is_host || (ordinal >= 0 && ordinal < platform.device_count()), "there is no ",
                 options.platform, " device ", ordinal, ": this process sees ", platform.device_count());
    KILN_REQUIRE(absl::c_count(options.visible_devices, ordinal) <= 1, "device ", ordinal,
                 " is listed twice");
    const int number = static_cast<int>(ordinal);
    KILN_ASSIGN_OR_RETURN(kiln::Device* const processor,
                          platform.GetDevice(is_host ? 0 : number, options.memory));
    KILN_ASSIGN_OR_RETURN(devices.emplace_back(), client::Device::Create(*processor, number));
  }
  return devices;
}

absl::StatusOr<std::unique_ptr<Client>> CreateClient(const ClientOptions& options,
                                                     const KeyValueStore& store) {
  auto client = std::make_unique<Client>();
  KILN_ASSIGN_OR_RETURN(Platform* const platform, FindPlatform(options.platform));
  KILN_ASSIGN_OR_RETURN(LocalDevices local, OpenDevices(*platform, options));
  const kiln::Device& first = local[0]->processor();
  const bool is_emulated = first.platform() == "emulator";
  client->name_in_jax = first.is_host() ? "cpu" : is_emulated ? "cuda" : first.platform();
  client->version = PlatformVersion(client->name_in_jax, first.description());
  client->is_asynchronous = options.is_asynchronous;
  client->process = options.process;

  proto::Topology topology;
  for (const std::unique_ptr<client::Device>& device : local) {
    *topology.add_devices() = Describe(device->processor(), options.process, options.partition);
  }
  if (options.process_count > 1) {
    KILN_REQUIRE(store.get && store.put, "several processes need a key-value store");
    KILN_ASSIGN_OR_RETURN(topology, ExchangeTopologies(topology, options.process, options.process_count,
                                                       store, options.start_timeout));
    KILN_ASSIGN_OR_RETURN(client->cluster, Cluster::Join({.process = options.process,
                                                          .process_count = options.process_count,
                                                          .store = store,
                                                          .has_host_memory = first.is_host() || is_emulated,
                                                          .timeout = options.start_timeout,
                                                          .mpi_library = options.mpi_library}));
  }
  for (const proto::Topology::Device& entry : topology.devices()) {
    const bool is_local = entry.process() == options.process;
    Device& device = *client->owned_devices.emplace_back(
        std::make_unique<Device>(static_cast<int>(client->devices.size()), entry,
                                 is_local ? std::move(local[client->local_devices.size()]) : nullptr));
    client->devices.push_back(&device);
    if (is_local) client->local_devices.push_back(&device);
    client->memories.insert(client->memories.end(), device.memories.begin(), device.memories.end());
  }
  return client;
}

}  // namespace

Client::~Client() {
  // One device's work may be waiting for another's, so all are cancelled before any is waited for.
  for (const Device* device : local_devices) device->device->Cancel();
  // A running kernel cannot be cancelled, and must not keep the process from exiting. The devices then stay.
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  if (!absl::c_all_of(local_devices,
                      [&](Device* device) { return device->device->WaitUntilIdle(deadline); })) {
    for (std::unique_ptr<Device>& device : owned_devices) absl::IgnoreLeak(device.release());
  }
}

absl::StatusOr<Device*> Client::FindDevice(int64_t id) const {
  if (id < 0 || id >= devices.size()) return InvalidArgument("there is no device ", id);
  return devices[id];
}

Destination DestinationFor(const client::Device& device) {
  if (!device.is_gpu()) return {};
  return {.target = device.processor().description().target, .device = &device.processor()};
}

void AddClientEntryPoints(EntryPoints& api) {
  api.Add("Plugin_Initialize", [] {});
  api.Add("Plugin_Attributes", [](Array<NamedValue>& attributes) {
    static const NamedValue kAttributes[] = {
        NamedValue::IntegerList("stablehlo_current_version", kStableHloVersion),
        NamedValue::Bool("supports_cross_host_transfers", true)};
    attributes = kAttributes;
  });

  api.Add("Client_Create", [](Array<NamedValue> values, KeyValueCallbacks callbacks, Client*& client) {
    KILN_ASSIGN_OR_RETURN(const ClientOptions options, ClientOptions::From(values.span()));
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Client> created, CreateClient(options, callbacks.AsStore()));
    client = created.release();
    return absl::OkStatus();
  });
  api.Add("Client_Destroy", [](Client* client) { delete client; });
  api.Add("Client_PlatformName", [](const Client* client, Text& name) { name = client->name_in_jax; });
  api.Add("Client_PlatformVersion", [](const Client* client, Text& version) { version = client->version; });
  api.Add("Client_ProcessIndex", [](const Client* client, int& index) { index = client->process; });
  api.Add("Client_UpdateGlobalProcessInfo", [] {});

  api.Add("Client_Devices", [](const Client* client, Array<Device*>& devices) { devices = client->devices; });
  api.Add("Client_AddressableDevices",
          [](const Client* client, Array<Device*>& devices) { devices = client->local_devices; });
  api.Add("Client_LookupDevice", [](const Client* client, int id, Device*& device) {
    KILN_ASSIGN_OR_RETURN(device, client->FindDevice(id));
    return absl::OkStatus();
  });
  api.Add("Client_LookupAddressableDevice", [](const Client* client, int ordinal, Device*& device) {
    const auto found = absl::c_find_if(
        client->local_devices, [&](const Device* local) { return local->device->ordinal() == ordinal; });
    KILN_REQUIRE(found != client->local_devices.end(), "this process does not use device ", ordinal);
    device = *found;
    return absl::OkStatus();
  });
  api.Add("Client_AddressableMemories",
          [](const Client* client, Array<Memory*>& memories) { memories = client->memories; });
  api.Add("Client_DefaultDeviceAssignment", [](const Client*, int /*replicas*/, int /*partitions*/,
                                               size_t size, int* ids) { std::iota(ids, ids + size, 0); });
}

}  // namespace kiln::pjrt
