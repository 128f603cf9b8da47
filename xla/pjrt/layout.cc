// PJRT's extension for layouts. Every array of Kiln's is row-major.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xla/pjrt/buffer.h"
#include "xla/pjrt/entry_points.h"
#include "xla/pjrt/executable.h"

namespace kiln::pjrt {

void AddLayoutEntryPoints(EntryPoints& api) {
  api.Add("Layout_Destroy", [] {});
  api.Add("Layout_Serialize", [](Layout layout, OwnedText& text) {
    const Dimensions axes = Sequence(layout.rank());
    text = OwnedText(absl::StrCat("{", absl::StrJoin(axes.rbegin(), axes.rend(), ","), "}"));
  });
  const auto by_dimensions = [](const void* /*client_or_topology*/, BufferType, Array<int64_t> dimensions,
                                Layout& layout) { layout = Layout(dimensions.size); };
  api.Add("Client_GetDefaultLayout", by_dimensions);
  api.Add("Topology_GetDefaultLayout", by_dimensions);
  api.Add("Buffer_MemoryLayout",
          [](const Buffer* buffer, Layout& layout) { layout = Layout(buffer->array->shape().rank()); });
  api.Add("Executable_GetParameterLayouts",
          [](const ExecutableHandle* handle, size_t& count, const Layout*& layouts) {
            count = handle->executable->parameter_layouts.size();
            layouts = handle->executable->parameter_layouts.data();
          });
  api.Add("Executable_GetOutputLayouts",
          [](const ExecutableHandle* handle, size_t& count, const Layout*& layouts) {
            count = handle->executable->result_layouts.size();
            layouts = handle->executable->result_layouts.data();
          });
}

}  // namespace kiln::pjrt
