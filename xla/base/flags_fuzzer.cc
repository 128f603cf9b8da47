// Reads its input as a file of flags, and as the text of a variable.
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "xla/base/flag_syntax.h"
#include "xla/base/options.h"

namespace kiln {
namespace {

void Check(std::string_view flags) {
  Options options;
  if (!options.SetAll(flags).ok()) return;

  // Artifacts store the changes, and the plugin moves the spellings from one variable to another.
  Options restored, moved;
  for (const auto& [name, value] : options.Changes()) CHECK_OK(restored.Set(name, value));
  CHECK(restored.Changes() == options.Changes());
  std::string spellings;
  CHECK_OK(ForEachFlag(flags, [&](const FlagSetting& setting) {
    absl::StrAppend(&spellings, setting.spelling, " ");
    return absl::OkStatus();
  }));
  CHECK_OK(moved.SetAll(spellings));
  CHECK(moved.Changes() == options.Changes());
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("flags", 0);
  CHECK(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == size);
  kiln::Check(absl::StrCat("/proc/self/fd/", file));
  // Any other text would name a file.
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (text.starts_with('-')) kiln::Check(text);
  return 0;
}
