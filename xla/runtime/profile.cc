#include "xla/runtime/profile.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "xla/runtime/gpu/timing.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

// The profiles that have yet to print.
class PendingProfiles {
 public:
  static PendingProfiles& Get() {
    static PendingProfiles* const pending = [] {
      std::atexit([] { Get().Print(nullptr); });
      return new PendingProfiles;
    }();
    return *pending;
  }

  void Add(const Profile* profile) {
    const std::lock_guard lock(mutex_);
    profiles_.push_back(profile);
  }

  // Prints and forgets `only`, or all of them if that is null.
  void Print(const Profile* only) {
    const std::lock_guard lock(mutex_);
    std::erase_if(profiles_, [&](const Profile* profile) {
      if (only != nullptr && profile != only) return false;
      std::fputs(profile->Report().c_str(), stderr);
      return true;
    });
  }

 private:
  std::mutex mutex_;
  std::vector<const Profile*> profiles_;
};

}  // namespace

bool Profile::IsRequested() {
  const char* const setting = std::getenv("KILN_PROFILE");
  return setting != nullptr && std::string_view(setting) == "1";
}

Profile::Profile(std::string program_name) : program_name_(std::move(program_name)) {
  PendingProfiles::Get().Add(this);
}

Profile::~Profile() { PendingProfiles::Get().Print(this); }

Profile::Entry& Profile::AddEntry(const proto::Thunk& thunk) {
  return entries_.emplace_back(absl::StrCat(KindText(thunk), "  ", thunk.origin()));
}

std::string Profile::Report() const {
  AwaitGpuTimes();
  std::vector<std::pair<double, const Entry*>> rows;  // Other threads may still be adding to the entries.
  double total = 0;
  for (const Entry& entry : entries_) {
    if (entry.calls > 0) total += rows.emplace_back(entry.nanoseconds, &entry).first;
  }
  if (rows.empty()) return "";
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.first; });
  std::string report =
      absl::StrFormat("Profile of %s: %.3f ms in %d thunks\n%6s %10s %9s %10s  thunk\n", program_name_,
                      total / 1e6, rows.size(), "share", "total ms", "calls", "us/call");
  for (const auto& [nanoseconds, entry] : rows) {
    const int64_t calls = entry->calls;
    absl::StrAppendFormat(&report, "%5.1f%% %10.3f %9d %10.2f  %s\n", 100 * nanoseconds / total,
                          nanoseconds / 1e6, calls, nanoseconds / 1e3 / calls, entry->description);
  }
  return report;
}

}  // namespace kiln
