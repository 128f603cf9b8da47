#include "xla/hlo/text/scanner.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "xla/base/plain_text.h"
#include "xla/base/status.h"

namespace kiln::text {
namespace {

size_t NameLength(std::string_view text) {
  return std::ranges::find_if_not(text, IsNameCharacter) - text.begin();
}

bool StartsComment(std::string_view text) { return text.starts_with("//") || text.starts_with("/*"); }

}  // namespace

bool IsNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-' || !absl::ascii_isascii(c);
}

Scanner::Scanner(std::string_view text, std::string_view file_name)
    : text_(WithoutByteOrderMark(text)), file_name_(file_name), budget_(text.size()) {}

void Scanner::Record(size_t position, std::string_view message) {
  if (!ok()) return;
  status_ = InvalidArgument(PlaceIn(file_name_, text_, position), ": ", message);
  position_ = text_.size();
}

void Scanner::FailExpecting(std::string_view what) {
  const std::string_view rest = Rest();
  if (rest.starts_with('\0')) return Fail("found a zero byte; the file must be UTF-8");
  const std::string_view token = rest.substr(0, std::clamp<size_t>(NameLength(rest), 1, 40));
  Fail("expected ", what, ", found ",
       rest.empty() ? "the end" : absl::StrCat("'", absl::CHexEscape(token), "'"));
}

bool Scanner::Check(size_t position, const absl::Status& status) {
  if (!status.ok()) Record(position, status.message());
  return ok();
}

bool Scanner::Expand(int64_t bytes) { return Check(position_, budget_.Spend(bytes)); }

size_t Scanner::Position() {
  while (position_ < text_.size()) {
    const std::string_view rest = RestWithSpace();
    if (absl::ascii_isspace(rest.front())) {
      ++position_;
    } else if (rest.starts_with("//")) {
      position_ += std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (!rest.starts_with("/*")) {
      break;
    } else if (const size_t end = rest.find("*/", 2); end != rest.npos) {
      position_ += end + 2;
    } else {
      Record(position_, "this comment does not end");
    }
  }
  return position_;
}

void Scanner::Seek(size_t position) {
  if (ok()) position_ = position;
}

bool Scanner::SeesNameThen(char symbol) {
  const std::string_view rest = Rest();
  const size_t length = NameLength(rest);
  return length > 0 && absl::StripLeadingAsciiWhitespace(rest.substr(length)).starts_with(symbol);
}

bool Scanner::Eat(std::string_view symbol) {
  if (!Sees(symbol)) return false;
  position_ += symbol.size();
  return true;
}

bool Scanner::EatKeyword(std::string_view keyword) {
  return NameLength(Rest()) == keyword.size() && Eat(keyword);
}

void Scanner::Expect(std::string_view symbol) {
  if (!Eat(symbol)) FailExpecting(absl::StrCat("'", symbol, "'"));
}

std::string_view Scanner::Name() {
  Eat("%");
  const std::string_view name = TakeWhile(IsNameCharacter);
  if (name.empty()) FailExpecting("a name");
  return name;
}

std::string_view Scanner::TakeWhile(absl::FunctionRef<bool(char)> accepts) {
  const std::string_view rest = Rest();
  const std::string_view taken(rest.begin(), std::ranges::find_if_not(rest, accepts));
  position_ += taken.size();
  return taken;
}

int64_t Scanner::Integer() {
  const std::string_view rest = Rest();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  if (error == std::errc()) {
    position_ += end - rest.data();
  } else {
    FailExpecting(error == std::errc::result_out_of_range ? "an integer that fits 64 bits" : "an integer");
  }
  return value;
}

std::string_view Scanner::Quoted() {
  const size_t start = Position();
  Expect("\"");
  const std::string_view rest = RestWithSpace();
  for (size_t length = 0; length < rest.size(); length += rest[length] == '\\' ? 2 : 1) {
    if (rest[length] == '"') {
      position_ += length + 1;
      return rest.substr(0, length);
    }
  }
  FailAt(start, "this string does not end");
  return {};
}

std::string Scanner::String() {
  const size_t start = Position();
  std::string value, error;
  if (!absl::CUnescape(Quoted(), &value, &error)) FailAt(start, error);
  return value;
}

std::string_view Scanner::Blob() {
  const size_t start = Position();
  int64_t depth = 0;
  while (position_ < text_.size()) {
    const char c = text_[position_];
    const bool is_space = absl::ascii_isspace(c) || StartsComment(RestWithSpace());
    const bool closes = c == ')' || c == ']' || c == '}';
    if (depth == 0 && (is_space || closes || c == ',')) break;
    if (is_space) {
      Position();
    } else if (c == '"') {
      Quoted();
    } else {
      depth += (c == '(' || c == '[' || c == '{') - closes;
      ++position_;
    }
  }
  if (depth > 0) FailAt(start, "a bracket here is never closed");
  return text_.substr(start, position_ - start);
}

void Scanner::List(std::string_view open, std::string_view close, absl::FunctionRef<void()> item) {
  Expect(open);
  if (!ok() || Eat(close)) return;
  do item();
  while (Eat(","));
  if (!Eat(close)) FailExpecting(absl::StrCat("',' or '", close, "'"));
}

Dimensions Scanner::Integers(std::string_view open, std::string_view close) {
  Dimensions values;
  List(open, close, [&] { values.push_back(Integer()); });
  return values;
}

}  // namespace kiln::text
