#include "xla/pjrt/layout.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xla/pjrt/buffer.h"
#include "xla/pjrt/entry_points.h"
#include "xla/pjrt/executable.h"

namespace kiln::pjrt {
namespace {

Layout RowMajor(size_t rank) {
  const Dimensions axes = Sequence(static_cast<int64_t>(rank));
  return absl::StrCat("{", absl::StrJoin(axes.rbegin(), axes.rend(), ","), "}");
}

template <LayoutList Executable::* kList>
constexpr auto kListLayouts =
    [](const ExecutableHandle* handle, size_t& count, const Layout* const*& layouts) {
      const std::vector<const Layout*>& pointers = (*handle->executable.*kList).pointers();
      count = pointers.size();
      layouts = pointers.data();
    };

}  // namespace

void LayoutList::Assign(absl::Span<const Shape> shapes, std::vector<Layout> requested) {
  layouts_ = std::move(requested);
  layouts_.resize(shapes.size());
  pointers_.clear();
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (layouts_[i].empty()) layouts_[i] = RowMajor(shapes[i].rank());
    pointers_.push_back(&layouts_[i]);
  }
}

void AddLayoutEntryPoints(EntryPoints& api) {
  api.Add("Layout_Destroy", [](const Layout* layout) { delete layout; });
  api.Add("Layout_Serialize", [](const Layout* layout, OwnedText& text) { text = OwnedText(*layout); });
  const auto by_dimensions = [](const void* /*client_or_topology*/, BufferType, Array<int64_t> dimensions,
                                Layout*& layout) { layout = new Layout(RowMajor(dimensions.size)); };
  api.Add("Client_GetDefaultLayout", by_dimensions);
  api.Add("Topology_GetDefaultLayout", by_dimensions);
  api.Add("Buffer_MemoryLayout", [](const Buffer* buffer, Layout*& layout) {
    layout = new Layout(RowMajor(buffer->array->shape().rank()));
  });
  api.Add("Executable_GetParameterLayouts", kListLayouts<&Executable::parameter_layouts>);
  api.Add("Executable_GetOutputLayouts", kListLayouts<&Executable::result_layouts>);
}

}  // namespace kiln::pjrt
