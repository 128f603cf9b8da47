#include "xla/base/limits.h"

#include <algorithm>

#include "xla/base/status.h"

namespace kiln {

absl::Status CheckLimits(const Shape& shape) {
  KILN_REQUIRE(shape.rank() <= kMaxRank, "an array has ", shape.rank(), " dimensions; the limit is ",
               kMaxRank);
  if (shape.type == ElementType::kToken && shape.rank() == 0) return absl::OkStatus();
  KILN_REQUIRE(shape.type != ElementType::kToken &&
                   std::ranges::all_of(shape.dimensions, [](int64_t size) { return size >= 0; }),
               shape, " is not a valid shape");
  // Empty dimensions count as one, since the others still give strides.
  int64_t room = kMaxArrayBytes / ByteWidth(shape.type);
  for (const int64_t size : shape.dimensions) room /= std::max<int64_t>(size, 1);
  if (room > 0) return absl::OkStatus();
  // To a caller that tries smaller sizes, this is one more way to run out of memory.
  return absl::ResourceExhaustedError(
      absl::StrCat(shape, " is too large; the limit for an array is ", kMaxArrayBytes, " bytes"));
}

}  // namespace kiln
