#include "xla/pjrt/device.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "xla/base/status.h"
#include "xla/pjrt/entry_points.h"

namespace kiln::pjrt {
namespace {

// One of the figures of Device_MemoryStats.
struct Statistic {
  int64_t value;
  bool is_set;
};

void* GetUserData(Memory* memory, const void* key) {
  const std::lock_guard lock(memory->mutex);
  const auto found = memory->user_data.find(key);
  return found == memory->user_data.end() ? nullptr : found->second.get();
}

void SetUserData(Memory* memory, const void* key, void* data, void (*destroy)(void*)) {
  const std::lock_guard lock(memory->mutex);
  memory->user_data[key].reset(data, destroy != nullptr ? destroy : [](void*) {});
}

void AddMemoryEntryPoints(EntryPoints& api) {
  api.Add("Memory_Id", [](const Memory* memory, int& id) { id = memory->id; });
  api.Add("Memory_Kind", [](const Memory* memory, Text& kind) { kind = kMemoryKinds[memory->kind]; });
  api.Add("Memory_Kind_Id", [](const Memory* memory, int& kind) { kind = memory->kind; });
  const auto describe = [](const Memory* memory, Text& text) { text = memory->description; };
  api.Add("Memory_DebugString", describe);
  api.Add("Memory_ToString", describe);
  api.Add("Memory_AddressableByDevices", [](const Memory* memory, Array<Device*>& devices) {
    devices = absl::MakeConstSpan(&memory->device, 1);
  });
}

void AddDescriptionEntryPoints(EntryPoints& api) {
  api.Add("DeviceDescription_Id", [](const Device* device, int& id) { id = device->id; });
  api.Add("DeviceDescription_ProcessIndex",
          [](const Device* device, int& index) { index = device->facts.process(); });
  api.Add("DeviceDescription_Attributes",
          [](const Device* device, size_t& count, const NamedValue*& attributes) {
            count = device->attributes.size();
            attributes = device->attributes.data();
          });
  api.Add("DeviceDescription_Kind", [](const Device* device, Text& kind) { kind = device->facts.kind(); });
  api.Add("DeviceDescription_DebugString", [](const Device* device, Text& text) { text = device->name; });
  api.Add("DeviceDescription_ToString", [](const Device* device, Text& text) { text = device->description; });
}

}  // namespace

absl::StatusOr<int> MemoryKindNamed(std::string_view name) {
  if (name.empty()) return 0;
  const auto* found = absl::c_find(kMemoryKinds, name);
  if (found == kMemoryKinds.end()) return InvalidArgument("there is no memory kind '", name, "'");
  return found - kMemoryKinds.begin();
}

struct Memory::Functions {
  Header header = {sizeof(Functions)};
  size_t instance_size = sizeof(const Functions*);
  decltype(&GetUserData) get_user_data = GetUserData;
  decltype(&SetUserData) set_user_data = SetUserData;
};
constexpr Memory::Functions kMemoryFunctions;

Memory::Memory(Device* device, int kind)
    : functions(&kMemoryFunctions),
      device(device),
      kind(kind),
      id(device->id * static_cast<int>(kMemoryKinds.size()) + kind),
      description(absl::StrCat("KilnMemory(device=", device->id, ", kind=", kMemoryKinds[kind], ")")) {}

Device::Device(int id, proto::Topology::Device device_facts, std::unique_ptr<client::Device> local)
    : id(id), facts(std::move(device_facts)), device(std::move(local)) {
  std::string platform = facts.platform();
  name = absl::StrCat("kiln", platform.empty() ? "" : "_", platform, ":", id);
  if (!platform.empty()) {
    platform[0] = absl::ascii_toupper(platform[0]);
    attributes = {NamedValue::String("compute_capability", facts.compute_capability()),
                  NamedValue::Integer("core_count", facts.core_count())};
  }
  description = absl::StrCat("Kiln", platform, "Device(id=", id, ")");
  if (facts.has_partition()) {
    attributes.push_back(NamedValue::Integer("partition_index", facts.partition()));
    attributes.push_back(NamedValue::Integer("slice_index", facts.partition()));
  }
  if (device == nullptr) return;
  for (int kind = 0; kind < kMemoryKinds.size(); ++kind) memories.push_back(new Memory(this, kind));
}

Device::~Device() {
  for (const Memory* memory : memories) delete memory;
}

absl::Status Device::CheckIsLocal() const {
  KILN_REQUIRE(device != nullptr, name, " belongs to process ", facts.process());
  return absl::OkStatus();
}

void AddDeviceEntryPoints(EntryPoints& api) {
  AddMemoryEntryPoints(api);
  AddDescriptionEntryPoints(api);
  api.Add("Device_GetDescription", [](Device* device, Device*& description) { description = device; });
  api.Add("Device_IsAddressable",
          [](const Device* device, bool& is_addressable) { is_addressable = device->device != nullptr; });
  api.Add("Device_LocalHardwareId", [](const Device* device, int& id) {
    id = device->device != nullptr ? device->device->ordinal() : -1;
  });
  api.Add("Device_AddressableMemories",
          [](const Device* device, Array<Memory*>& memories) { memories = device->memories; });
  api.Add("Device_DefaultMemory", [](const Device* device, Memory*& memory) {
    KILN_RETURN_IF_ERROR(device->CheckIsLocal());
    memory = device->memories[0];
    return absl::OkStatus();
  });
  api.Add("Device_GetAttributes",
          [](const Device* device, Array<NamedValue>& attributes, void*& owner, void (*&release)(void*)) {
            attributes = device->attributes;
            owner = nullptr;
            release = [](void*) {};
          });
  api.Add("Device_MemoryStats",
          [](const Device* device, int64_t& in_use, Statistic& peak_in_use, Statistic& allocation_count,
             Statistic& largest_allocation, Statistic& limit, std::array<Statistic, 4>& reservations,
             Statistic& pool, Statistic& peak_pool) {
            KILN_RETURN_IF_ERROR(device->CheckIsLocal());
            const MemoryStats stats = device->device->processor().memory().stats();
            in_use = stats.in_use;
            peak_in_use = {stats.peak_in_use, true};
            allocation_count = {stats.allocation_count, true};
            largest_allocation = {stats.largest_allocation, true};
            limit = {stats.limit, stats.limit > 0};
            reservations = {};
            pool = {stats.in_use + stats.retained, true};
            peak_pool = {};
            return absl::OkStatus();
          });
}

}  // namespace kiln::pjrt
