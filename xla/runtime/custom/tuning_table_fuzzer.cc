// Any text is a table or an error, and a table that is written can be read again.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "xla/runtime/custom/tuning_table.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using kiln::TuningTable;
  const absl::StatusOr<TuningTable> table =
      TuningTable::Parse({reinterpret_cast<const char*>(data), size}, "t");
  if (!table.ok()) return 0;
  const std::string text = table->ToText();
  const absl::StatusOr<TuningTable> again = TuningTable::Parse(text, "t");
  CHECK(again.ok()) << again.status();
  // Times are rounded, but no row or choice may be lost.
  CHECK(std::ranges::count(again->ToText(), '\n') == std::ranges::count(text, '\n')) << text;
  return 0;
}
