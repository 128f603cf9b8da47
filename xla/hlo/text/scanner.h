// The lexical level of HLO text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "xla/base/budget.h"
#include "xla/base/shape.h"

namespace kiln::text {

// A cursor that skips white space and comments. It keeps its first error and then acts as if the text had
// ended, so a caller checks ok() only before it relies on what it has read.
class Scanner {
 public:
  Scanner(std::string_view text, std::string_view file_name);

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }  // "file:line:column: message"
  void Fail(const auto&... pieces) { FailAt(Position(), pieces...); }
  void FailAt(size_t position, const auto&... pieces) { Record(position, absl::StrCat(pieces...)); }
  void FailExpecting(std::string_view what);
  bool Check(size_t position, const absl::Status& status);  // Fails there if that is an error. Returns ok().

  // Call this before a few bytes of text become many in memory, as the name of a large tuple does. It fails
  // once those are out of all proportion to the text. Returns ok().
  bool Expand(int64_t bytes);
  int64_t expanded_bytes() const { return budget_.spent(); }

  size_t Position();  // Of the next token.
  size_t PositionWithSpace() const { return position_; }
  void Seek(size_t position);
  std::string_view Rest() { return text_.substr(Position()); }
  std::string_view RestWithSpace() const { return text_.substr(position_); }
  bool AtEnd() { return Rest().empty(); }

  bool Sees(std::string_view symbol) { return Rest().starts_with(symbol); }
  bool SeesNameThen(char symbol);  // As in "f32[" or "add(".
  bool Eat(std::string_view symbol);
  bool EatKeyword(std::string_view keyword);
  void Expect(std::string_view symbol);

  std::string_view Name();  // Without any leading '%'.
  std::string_view TakeWhile(absl::FunctionRef<bool(char)> accepts);
  int64_t Integer();
  std::string_view Quoted();  // What is between the quotes, still escaped.
  std::string String();       // With C's escapes.
  // Skips anything up to a space, comma or closing bracket that is outside all brackets and strings.
  std::string_view Blob();

  // Reads `open item, item, ... close`.
  void List(std::string_view open, std::string_view close, absl::FunctionRef<void()> item);
  Dimensions Integers(std::string_view open = "{", std::string_view close = "}");

 private:
  void Record(size_t position, std::string_view message);

  std::string_view text_;
  std::string_view file_name_;
  size_t position_ = 0;
  Budget budget_;
  absl::Status status_;
};

bool IsNameCharacter(char c);  // True of every byte beyond ASCII.

}  // namespace kiln::text
