// Program text has shorthand and bytecode shares its parts, so a small file can stand for more than memory
// holds. A reader pays here before it writes such a part out, which keeps its cost linear in the file's size.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "xla/base/status.h"

namespace kiln {

class Budget {
 public:
  static constexpr int64_t kFreeBytes = int64_t{1} << 30, kBytesPerByte = 256;

  explicit Budget(size_t file_size) : limit_(kFreeBytes + kBytesPerByte * static_cast<int64_t>(file_size)) {}

  absl::Status Spend(int64_t bytes) {
    KILN_REQUIRE(bytes <= limit_ - spent_, "the program stands for too much; the limit for its size is ",
                 limit_, " bytes");
    spent_ += bytes;
    return absl::OkStatus();
  }
  int64_t spent() const { return spent_; }

 private:
  int64_t limit_, spent_ = 0;
};

}  // namespace kiln
