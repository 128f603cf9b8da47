// The tables through which a PJRT client finds the plugin's functions.

#include <array>
#include <iterator>
#include <utility>

#include "absl/log/check.h"
#include "xla/base/status.h"
#include "xla/pjrt/entry_points.h"
#include "xla/pjrt/profiler.h"
#include "xla/pjrt/slots.h"
#include "xla/pjrt/stream_extension.h"

namespace kiln::pjrt {
namespace {

template <const auto& kNames>
using Slots = std::array<EntryPoint, std::size(kNames)>;

[[gnu::noinline]] Error* NotImplemented(std::string_view name) {
  return ToError(Unimplemented("Kiln does not implement PJRT_", name));
}

// A function that the plugin lacks returns an error that names it.
template <const auto& kNames>
Slots<kNames> TakeSlots(EntryPoints& entry_points) {
  Slots<kNames> slots = []<size_t... kSlot>(std::index_sequence<kSlot...>) {
    return Slots<kNames>{[](std::byte*) { return NotImplemented(kNames[kSlot]); }...};
  }(std::make_index_sequence<std::size(kNames)>());
  for (size_t i = 0; i < slots.size(); ++i) {
    if (const EntryPoint found = entry_points.Take(kNames[i])) slots[i] = found;
  }
  return slots;
}

template <int kType, const auto& kNames>
struct Extension {
  Extension(EntryPoints& entry_points, const void* next)
      : next(next), slots(TakeSlots<kNames>(entry_points)) {}

  size_t size = sizeof(Extension);
  int type = kType;
  const void* next;
  Slots<kNames> slots;
};

struct Api {
  Header header;
  Header version_header = {sizeof(Header) + 2 * sizeof(int)};
  int major_version = kMajorVersion;
  int minor_version = kMinorVersion;
  Slots<kApiSlots> slots;
  // A newer client may test a newer function for null without looking at the table's size.
  std::array<EntryPoint, 64> future_slots = {};
};

const Api* MakeApi() {
  EntryPoints entry_points;
  AddErrorEntryPoints(entry_points);
  AddEventEntryPoints(entry_points);
  AddClientEntryPoints(entry_points);
  AddDeviceEntryPoints(entry_points);
  AddBufferEntryPoints(entry_points);
  AddExecutableEntryPoints(entry_points);
  AddExecutionEntryPoints(entry_points);
  AddLayoutEntryPoints(entry_points);
  AddRemoteCopyEntryPoints(entry_points);
  static const Extension<kCrossHostExtension, kCrossHostSlots> cross_host(entry_points, nullptr);
  static const Extension<kLayoutsExtension, kLayoutsSlots> layouts(entry_points, &cross_host);
  static const Extension<kShardingsExtension, kShardingsSlots> shardings(entry_points, &layouts);
  static const Extension<kFfiExtension, kFfiSlots> ffi(entry_points, &shardings);
  static const Api api = {.header = {offsetof(Api, future_slots), ProfilerExtension(StreamExtension(&ffi))},
                          .slots = TakeSlots<kApiSlots>(entry_points)};
  CHECK(entry_points.empty()) << "an entry point has a name that no table lists";
  return &api;
}

}  // namespace

extern "C" const void* GetPjrtApi() {
  static const Api* const api = MakeApi();
  return api;
}

}  // namespace kiln::pjrt
