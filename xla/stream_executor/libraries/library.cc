#include "xla/stream_executor/libraries/library.h"

#include "absl/strings/str_cat.h"

namespace kiln::libraries {

Vendor VendorOf(std::string_view target) {
  return target.starts_with("gfx") || target == "emulator64" ? Vendor::kAmd : Vendor::kNvidia;
}

absl::Status CallFailed(std::string_view library, std::string_view function, int code) {
  return absl::InternalError(absl::StrCat(library, "'s ", function, " failed with status ", code));
}

}  // namespace kiln::libraries
