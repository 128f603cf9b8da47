#include "xla/base/out_of_memory.h"

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "xla/base/available_memory.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"

namespace kiln {
namespace {

struct NoRoom : std::bad_alloc {
  explicit NoRoom(int64_t size) : size(size) {}
  int64_t size;
};

}  // namespace

std::string BytesText(int64_t bytes) {
  constexpr const char* kUnits[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  int unit = 0;
  for (; bytes >= 1024 * 1024; bytes /= 1024) ++unit;
  return absl::StrFormat("%.2f %s", static_cast<double>(bytes) / 1024, kUnits[unit]);
}

void RequireRoomFor(int64_t size) {
  constexpr int64_t kSmallestAsked = 4096;
  if (size >= kSmallestAsked && !HasRoomFor(size)) throw NoRoom(size);
}

absl::Status OutOfMemory(int64_t size) {
  return absl::ResourceExhaustedError(absl::StrCat("Out of memory allocating ", size, " bytes."));
}

absl::Status OutOfMemory(const std::bad_alloc& error) {
  const auto* const no_room = dynamic_cast<const NoRoom*>(&error);
  return no_room != nullptr ? OutOfMemory(no_room->size) : absl::ResourceExhaustedError("Out of memory.");
}

absl::Status TryInParallel(int64_t count, absl::FunctionRef<absl::Status(int64_t)> task) {
  absl::FixedArray<absl::Status> statuses(count);
  ParallelFor(count, [&](int64_t i) { statuses[i] = CatchingOutOfMemory([&] { return task(i); }); });
  for (const absl::Status& status : statuses) KILN_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

}  // namespace kiln
