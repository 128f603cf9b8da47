#include "xla/base/flag_syntax.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "xla/base/file.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

// Removes and returns what comes before the first of `stops`.
std::string_view TakeUntil(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

std::string TakeValue(std::string_view& text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return std::string(TakeUntil(text, " \t\r\n"));
  const char quote = text.front();
  std::string value;
  size_t end = 1;
  for (; end < text.size() && text[end] != quote; ++end) {
    if (quote == '"' && text[end] == '\\' && end + 1 < text.size()) ++end;
    value += text[end];
  }
  text.remove_prefix(std::min(end + 1, text.size()));
  return value;
}

absl::StatusOr<std::vector<FlagSetting>> SplitWords(std::string_view text) {
  std::vector<FlagSetting> settings;
  // As in XLA, the first word that does not start with a dash ends the list.
  while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with('-')) {
    const std::string_view start = text;
    if (!absl::ConsumePrefix(&text, "--")) {
      return InvalidArgument("a flag starts with two dashes, unlike '", TakeUntil(text, " \t\r\n"), "'");
    }
    FlagSetting& setting = settings.emplace_back();
    setting.name = TakeUntil(text, "= \t\r\n");
    if (absl::ConsumePrefix(&text, "=")) setting.value = TakeValue(text);
    setting.spelling = start.substr(0, start.size() - text.size());
  }
  return settings;
}

}  // namespace

absl::StatusOr<std::vector<FlagSetting>> SplitFlags(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty() || text.starts_with('-')) return SplitWords(text);
  const absl::StatusOr<std::string> contents = ReadFile(std::string(text));
  if (!contents.ok()) {
    return InvalidArgument("expected flags that start with '--', or a file of them: ",
                           contents.status().message());
  }
  return SplitWords(*contents);
}

}  // namespace kiln
