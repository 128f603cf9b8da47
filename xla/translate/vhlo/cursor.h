// The primitives of MLIR's bytecode: https://mlir.llvm.org/docs/BytecodeFormat.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace kiln::vhlo {

// Reads a run of bytes from its front, and never past its end. The cursors of one file share a status. After
// the first failure every read gives zero or nothing and every list ends, so callers check only once.
class Cursor {
 public:
  Cursor(std::string_view bytes, absl::Status* status) : rest_(bytes), status_(status) {}
  Cursor Over(std::string_view bytes) const { return Cursor(bytes, status_); }

  bool ok() const { return status_->ok(); }
  bool has_more() const { return ok() && !rest_.empty(); }
  std::string_view rest() const { return rest_; }
  void Fail(const auto&... pieces) {
    if (!ok()) return;
    *status_ = absl::InvalidArgumentError(absl::StrCat("Cannot read the StableHLO bytecode: ", pieces...));
  }

  std::string_view Bytes(uint64_t count) {
    if (count > rest_.size()) Fail("it is cut short or damaged");
    if (!ok()) return {};
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }
  uint8_t Byte() {
    const std::string_view byte = Bytes(1);
    return byte.empty() ? 0 : byte[0];
  }
  std::string_view Blob() { return Bytes(Number()); }

  // The trailing zeros of the first byte count the bytes that follow it.
  uint64_t Number() {
    const uint8_t first = Byte();
    if (first % 2 == 1) return first >> 1;
    const int extra = std::countr_zero(first);
    uint64_t high = 0;
    Bytes(extra).copy(reinterpret_cast<char*>(&high), extra);
    return extra == 8 ? high : (high << 8 | first) >> (extra + 1);
  }
  int64_t SignedNumber() {
    const uint64_t zigzag = Number();
    return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
  }
  struct Flagged {
    uint64_t number;
    bool flag;
  };
  Flagged FlaggedNumber() {
    const uint64_t both = Number();
    return {both >> 1, both % 2 == 1};
  }

  // `read` takes at least a byte, so a damaged count costs no more than the bytes that there are.
  void Repeat(uint64_t count, auto read) {
    for (; count > 0 && ok(); --count) read();
  }
  void List(auto read) { Repeat(Number(), read); }

  // Null, and a failure, if there is no such entry.
  template <typename Table>
  auto* Find(Table& table, uint64_t position, std::string_view what) {
    if (position >= table.size()) Fail("it has no ", what, " ", position);
    return ok() ? &table[position] : nullptr;
  }

 private:
  std::string_view rest_;
  absl::Status* status_;
};

}  // namespace kiln::vhlo
