// PJRT_Event: a Completion on the heap.

#include "xla/client/completion.h"
#include "xla/pjrt/entry_points.h"

namespace kiln::pjrt {

using client::Completion;

void AddEventEntryPoints(EntryPoints& api) {
  api.Add("Event_Destroy", [](Completion* event) { delete event; });
  api.Add("Event_IsReady", [](const Completion* event, bool& is_ready) { is_ready = event->IsReady(); });
  const auto wait = [](const Completion* event) { return event->Wait(); };
  api.Add("Event_Error", wait);
  api.Add("Event_Await", wait);
  api.Add("Event_OnReady", [](const Completion* event, void (*callback)(Error*, void*), void* argument) {
    // The callback may destroy the event.
    Completion(*event).OnReady([=](const absl::Status& status) { callback(ToError(status), argument); });
  });
}

}  // namespace kiln::pjrt
