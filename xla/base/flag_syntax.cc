#include "xla/base/flag_syntax.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "xla/base/file.h"
#include "xla/base/limits.h"
#include "xla/base/plain_text.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

// Those that Abseil strips.
constexpr std::string_view kSpacesAndEquals = " \t\r\n\f\v=", kSpaces = kSpacesAndEquals.substr(0, 6);

// Removes and returns what comes before the first of `stops`.
std::string_view TakeUntil(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

absl::StatusOr<std::string> TakeValue(std::string_view& text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return std::string(TakeUntil(text, kSpaces));
  const char quote = text.front();
  std::string value;
  size_t end = 1;
  for (; end < text.size() && text[end] != quote; ++end) {
    if (quote == '"' && text[end] == '\\' && end + 1 < text.size()) ++end;
    value += text[end];
  }
  KILN_REQUIRE(end < text.size(), "the quote that opens a flag's value is never closed");
  text.remove_prefix(end + 1);
  return value;
}

absl::StatusOr<FlagSetting> TakeFlag(std::string_view& text) {
  constexpr size_t kMostShown = 60;
  const std::string_view start = text;
  KILN_REQUIRE(absl::ConsumePrefix(&text, "--"), "a flag starts with two dashes, unlike '",
               absl::Utf8SafeCHexEscape(TakeUntil(text, kSpaces).substr(0, kMostShown)), "'");
  FlagSetting setting{.name = std::string(TakeUntil(text, kSpacesAndEquals))};
  if (absl::ConsumePrefix(&text, "=")) {
    KILN_ASSIGN_OR_RETURN(setting.value, TakeValue(text));
  } else {
    // Left to end the list, this word would leave the flag at the opposite of what was meant.
    std::string_view rest = absl::StripLeadingAsciiWhitespace(text);
    const std::string_view next = TakeUntil(rest, kSpaces);
    KILN_REQUIRE(next != "0" && !absl::EqualsIgnoreCase(next, "false"), "write --", setting.name, "=", next,
                 ", with no space");
  }
  setting.spelling = start.substr(0, start.size() - text.size());
  return setting;
}

// As in XLA, the first word that does not start with a dash ends the list.
absl::Status ReadVariable(std::string_view text, FlagVisitor visit) {
  while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with('-')) {
    KILN_ASSIGN_OR_RETURN(const FlagSetting setting, TakeFlag(text));
    KILN_RETURN_IF_ERROR(visit(setting));
  }
  return absl::OkStatus();
}

absl::Status ReadFlagFile(std::string_view path, std::string_view contents, FlagVisitor visit) {
  const size_t zero = contents.find('\0');
  KILN_REQUIRE(zero == contents.npos, PlaceIn(path, contents, zero),
               ": found a zero byte; the file must be UTF-8");
  std::string_view text = contents;
  while (!(text = absl::StripLeadingAsciiWhitespace(text)).empty()) {
    if (text.starts_with('#') || text.starts_with("//")) {
      TakeUntil(text, "\r\n");
      continue;
    }
    const size_t start = contents.size() - text.size();
    const absl::StatusOr<FlagSetting> setting = TakeFlag(text);
    const absl::Status status = setting.ok() ? visit(*setting) : setting.status();
    KILN_REQUIRE(status.ok(), PlaceIn(path, contents, start), ": ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ForEachFlag(std::string_view text, FlagVisitor visit) {
  text = absl::StripAsciiWhitespace(WithoutByteOrderMark(text));
  if (text.empty() || text.starts_with('-')) return ReadVariable(text, visit);
  const absl::StatusOr<std::string> contents = ReadFile(std::string(text), kMaxFlagFileBytes);
  KILN_REQUIRE(contents.ok(),
               "expected flags that start with '--', or a file of them: ", contents.status().message());
  return ReadFlagFile(text, WithoutByteOrderMark(*contents), visit);
}

}  // namespace kiln
