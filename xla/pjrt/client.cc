#include "xla/pjrt/client.h"

#include <numeric>
#include <utility>

#include "xla/base/status.h"
#include "xla/pjrt/entry_points.h"
#include "xla/pjrt/version.h"

namespace kiln::pjrt {
namespace {

// JAX picks lowering rules by this name, and allows donation, caching, callbacks and DLPack by it.
constexpr std::string_view kPlatformName = "cpu";

// JAX writes programs in this version of StableHLO, however new its own.
constexpr int64_t kStableHloVersion[] = {1, 15, 0};

absl::StatusOr<std::unique_ptr<Client>> CreateClient(absl::Span<const NamedValue> options) {
  auto client = std::make_unique<Client>();
  int64_t device_count = 1;
  for (const NamedValue& option : options) {
    const std::string_view name = option.name.view();
    const bool is_integer = option.kind == NamedValue::Kind::kInteger;
    if (name == "device_count" && is_integer) device_count = option.integer;
    if (name == "asynchronous" && is_integer) client->is_asynchronous = option.integer != 0;
    if (name == "num_nodes" && is_integer && option.integer > 1) {
      return Unimplemented("Kiln does not run across several processes");
    }
  }
  if (device_count < 1) return InvalidArgument("the number of devices must be positive, not ", device_count);
  for (int id = 0; id < device_count; ++id) {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<client::Device> created, client::Device::Create(id));
    Device& device = *client->owned_devices.emplace_back(std::make_unique<Device>(std::move(created)));
    client->devices.push_back(&device);
    client->memories.insert(client->memories.end(), device.memories.begin(), device.memories.end());
  }
  return client;
}

}  // namespace

absl::StatusOr<Device*> Client::FindDevice(int64_t id) const {
  if (id < 0 || id >= devices.size()) return InvalidArgument("there is no device ", id);
  return devices[id];
}

void AddClientEntryPoints(EntryPoints& api) {
  api.Add("Plugin_Initialize", [] {});
  api.Add("Plugin_Attributes", [](Array<NamedValue>& attributes) {
    static const NamedValue kAttributes[] = {
        NamedValue::IntegerList("stablehlo_current_version", kStableHloVersion)};
    attributes = kAttributes;
  });

  api.Add("Client_Create",
          [](Array<NamedValue> options, std::array<void*, 4> /*key_value_store*/, Client*& client) {
            KILN_ASSIGN_OR_RETURN(std::unique_ptr<Client> created, CreateClient(options.span()));
            client = created.release();
            return absl::OkStatus();
          });
  api.Add("Client_Destroy", [](Client* client) { delete client; });
  api.Add("Client_PlatformName", [](const Client*, Text& name) { name = kPlatformName; });
  api.Add("Client_PlatformVersion", [](const Client*, Text& version) { version = PlatformVersion(); });
  api.Add("Client_ProcessIndex", [](const Client*, int& index) { index = 0; });
  api.Add("Client_UpdateGlobalProcessInfo", [] {});

  const auto list_devices = [](const Client* client, Array<Device*>& devices) { devices = client->devices; };
  api.Add("Client_Devices", list_devices);
  api.Add("Client_AddressableDevices", list_devices);
  const auto find_device = [](const Client* client, int id, Device*& device) {
    KILN_ASSIGN_OR_RETURN(device, client->FindDevice(id));
    return absl::OkStatus();
  };
  api.Add("Client_LookupDevice", find_device);
  api.Add("Client_LookupAddressableDevice", find_device);
  api.Add("Client_AddressableMemories",
          [](const Client* client, Array<Memory*>& memories) { memories = client->memories; });
  api.Add("Client_DefaultDeviceAssignment", [](const Client*, int /*replicas*/, int /*partitions*/,
                                               size_t size, int* ids) { std::iota(ids, ids + size, 0); });
}

}  // namespace kiln::pjrt
