#include "xla/base/shared_bytes.h"

#include <new>
#include <utility>

namespace kiln {

SharedBytes SharedBytes::CopyOf(std::string_view bytes) {
  static constexpr std::align_val_t kAlignment{64};
  const std::shared_ptr<char> copy(new (kAlignment) char[bytes.size()],
                                   [](char* start) { operator delete[](start, kAlignment); });
  bytes.copy(copy.get(), bytes.size());
  return {{copy.get(), bytes.size()}, copy};
}

absl::Cord SharedBytes::Share(std::string_view part) const {
  return absl::MakeCordFromExternal(part, [owner = owner] {});
}

absl::Cord CordOf(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return SharedBytes{*owner, owner}.Share(*owner);
}

absl::Cord BorrowedCord(std::string_view bytes) {
  return absl::MakeCordFromExternal(bytes, [] {});
}

}  // namespace kiln
