// Locations are builtin attributes. They are searched where they lie, since most of a call stack is never
// needed.
#include "xla/translate/vhlo/locations.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace kiln::vhlo {
namespace {

enum Code : uint8_t { kString = 2, kCallSite = 10, kPoint, kFused, kFusedWithMetadata, kNamed, kRange = 22 };

// A line is found in a few steps, unless the locations form a cycle or branch without end.
constexpr int kMostSteps = 256;

Cursor Open(const Tables& tables, Cursor& cursor, uint64_t position) {
  const Tables::Entry* const entry = cursor.Find(tables.attributes, position, "attribute");
  return cursor.Over(entry != nullptr && entry->dialect == "builtin" && !entry->is_text ? entry->bytes : "");
}

std::string_view ReadString(const Tables& tables, Cursor& cursor) {
  Cursor string = Open(tables, cursor, cursor.Number());
  return string.Number() == kString ? tables.String(string) : "";
}

}  // namespace

// JAX writes "add:"("jit(f)/add"(callsite("g"(file:line:column) at ...))), with only the user's frames.
std::optional<Place> Locate(const Tables& tables, uint64_t position) {
  absl::Status status;
  Cursor root("", &status);
  Place place;
  absl::InlinedVector<uint64_t, 8> pending = {position};
  for (int step = 0; step < kMostSteps && pending.size() < kMostSteps && !pending.empty(); ++step) {
    Cursor cursor = Open(tables, root, pending.back());
    pending.pop_back();
    if (!cursor.has_more()) continue;
    const uint64_t code = cursor.Number();
    if (code == kPoint || code == kRange) {
      place.file = ReadString(tables, cursor);
      const uint64_t count = code == kRange ? cursor.Number() : 2;
      if (count > 0) place.line = cursor.Number();
      if (count > 1) place.column = cursor.Number();
      return cursor.ok() ? std::optional(place) : std::nullopt;
    }
    uint64_t children = 0;
    if (code == kNamed) {
      const std::string_view name = ReadString(tables, cursor);
      if (place.operation.empty() || place.operation.ends_with(':')) place.operation = name;
      children = 1;
    } else if (code == kCallSite) {
      children = 2;  // The callee comes first.
    } else if (code == kFused || code == kFusedWithMetadata) {
      children = std::min<uint64_t>(cursor.Number(), kMostSteps / 2);
    }
    const size_t first = pending.size();
    cursor.Repeat(children, [&] { pending.push_back(cursor.Number()); });
    std::reverse(pending.begin() + first, pending.end());
  }
  return std::nullopt;
}

}  // namespace kiln::vhlo
