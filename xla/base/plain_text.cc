#include "xla/base/plain_text.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace kiln {

std::string_view WithoutByteOrderMark(std::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

std::string PlaceIn(std::string_view file_name, std::string_view text, size_t offset) {
  int64_t line = 1, column = 1;
  for (size_t i = 0; i < offset; ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n"))) {
      ++line;
      column = 1;
    } else if ((text[i] & 0xC0) != 0x80) {  // Other bytes continue a character.
      ++column;
    }
  }
  return absl::StrCat(file_name, ":", line, ":", column);
}

std::string Printable(std::string text, std::string_view kept) {
  std::ranges::replace_if(
      text, [&](char c) { return absl::ascii_iscntrl(c) && !absl::StrContains(kept, c); }, '?');
  return text;
}

}  // namespace kiln
