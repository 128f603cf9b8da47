#include "xla/runtime/custom/tuning_table.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <set>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hwy/timer.h"
#include "xla/base/file.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

constexpr std::string_view kTitle = "kiln tuning table ";
constexpr int kVersion = 1;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr double kMicrosecond = 1e-6;

// Users name their own kernels and tunables, so nothing in a name may read as the table's syntax.
std::string Escaped(std::string_view text, bool is_word = false) {
  std::string escaped = absl::StrReplaceAll(absl::CEscape(text), {{"|", "\\174"}, {"#", "\\043"}});
  if (is_word || text != absl::StripAsciiWhitespace(text)) absl::StrReplaceAll({{" ", "\\040"}}, &escaped);
  if (is_word) absl::StrReplaceAll({{"=", "\\075"}}, &escaped);
  return escaped;
}

absl::StatusOr<std::string> Unescaped(std::string_view text) {
  std::string plain, error;
  KILN_REQUIRE(absl::CUnescape(absl::StripAsciiWhitespace(text), &plain, &error), error);
  return plain;
}

absl::Status ParseTitle(std::string_view line) {
  int version = 0;
  KILN_REQUIRE(absl::ConsumePrefix(&line, kTitle) && absl::SimpleAtoi(line, &version),
               "a tuning table is UTF-8 text that starts with '", kTitle, kVersion, "'");
  KILN_REQUIRE(version == kVersion, "this is version ", version,
               " of the format, and this Kiln reads version ", kVersion);
  return absl::OkStatus();
}

absl::StatusOr<TuningKey> ParseKey(std::string_view line) {
  const std::vector<std::string_view> fields = absl::StrSplit(line, '|');
  KILN_REQUIRE(fields.size() == 3, "expected 'device | kernel | problem'");
  TuningKey key;
  KILN_ASSIGN_OR_RETURN(key.device, Unescaped(fields[0]));
  KILN_ASSIGN_OR_RETURN(key.kernel, Unescaped(fields[1]));
  KILN_ASSIGN_OR_RETURN(key.problem, Unescaped(fields[2]));
  return key;
}

absl::StatusOr<TuningTable::Measurement> ParseMeasurement(std::string_view line) {
  std::vector<std::string_view> words = absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  TuningTable::Measurement measurement{.seconds = std::numeric_limits<double>::infinity()};
  if (std::string_view time = words[0]; time != "failed") {
    double microseconds = 0;
    KILN_REQUIRE(
        absl::ConsumeSuffix(&time, "us") && absl::SimpleAtod(time, &microseconds) && microseconds >= 0,
        "expected a time such as '12.5us', or 'failed', not '", absl::CEscape(words[0]), "'");
    measurement.seconds = microseconds * kMicrosecond;
  }
  for (const std::string_view word : absl::MakeSpan(words).subspan(1)) {
    const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(word, absl::MaxSplits('=', 1));
    KILN_ASSIGN_OR_RETURN(const std::string name, Unescaped(sides.first));
    KILN_REQUIRE(!measurement.choice.contains(name), "'", absl::CEscape(name), "' is given twice");
    KILN_REQUIRE(absl::SimpleAtoi(sides.second, &measurement.choice[name]), "expected NAME=INTEGER, not '",
                 absl::CEscape(word), "'");
  }
  return measurement;
}

// Keeps the last measurement of each choice, and puts the fastest first.
void Rank(std::vector<TuningTable::Measurement>& row) {
  std::set<TuningChoice> seen;
  const auto superseded = std::remove_if(row.rbegin(), row.rend(), [&](const auto& measurement) {
    return !seen.insert(measurement.choice).second;
  });
  row.erase(row.begin(), superseded.base());
  std::ranges::stable_sort(row, {}, &TuningTable::Measurement::seconds);
}

std::string CpuModel() {
  char name[100];
  return hwy::platform::GetCpuString(name) ? std::string(absl::StripAsciiWhitespace(name)) : "host";
}

}  // namespace

absl::StatusOr<TuningTable> TuningTable::Parse(std::string_view text, std::string_view path) {
  TuningTable table;
  bool has_title = false;
  std::vector<Measurement>* row = nullptr;
  const auto parse_line = [&](std::string_view line) -> absl::Status {
    if (!std::exchange(has_title, true)) return ParseTitle(line);
    if (line.find('|') != std::string_view::npos) {
      KILN_ASSIGN_OR_RETURN(TuningKey key, ParseKey(line));
      row = &table.rows_[std::move(key)];
      return absl::OkStatus();
    }
    KILN_REQUIRE(row != nullptr, "expected 'device | kernel | problem'");
    KILN_ASSIGN_OR_RETURN(row->emplace_back(), ParseMeasurement(line));
    return absl::OkStatus();
  };
  int number = 0;
  const std::string lines =
      absl::StrReplaceAll(absl::StripPrefix(text, kByteOrderMark), {{"\r\n", "\n"}, {"\r", "\n"}});
  for (std::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    const absl::Status status = parse_line(line);
    KILN_REQUIRE(status.ok(), path, ":", number, ": ", status.message());
  }
  std::erase_if(table.rows_, [](const auto& entry) { return entry.second.empty(); });
  for (auto& [key, measurements] : table.rows_) Rank(measurements);
  return table;
}

std::string TuningTable::ToText() const {
  std::string text = absl::StrCat(
      kTitle, kVersion, "\n# Under each 'device | kernel | problem', compiles use the fastest choice.\n");
  for (const auto& [key, measurements] : rows_) {
    absl::StrAppend(&text, "\n", Escaped(key.device), " | ", Escaped(key.kernel), " | ", Escaped(key.problem),
                    "\n");
    for (const auto& [choice, seconds] : measurements) {
      const std::string time =
          std::isinf(seconds) ? "failed" : absl::StrFormat("%.2fus", seconds / kMicrosecond);
      absl::StrAppendFormat(&text, "%14s  %s\n", time, kiln::ToText(choice));
    }
  }
  return text;
}

void TuningTable::Record(const TuningKey& key, const Measurement& measurement) {
  std::vector<Measurement>& row = rows_[key];
  row.push_back(measurement);
  Rank(row);
}

const TuningTable::Measurement* TuningTable::Find(const TuningKey& key, const TuningChoice& choice) const {
  const auto row = rows_.find(key);
  if (row == rows_.end()) return nullptr;
  const auto found = std::ranges::find(row->second, choice, &Measurement::choice);
  return found == row->second.end() ? nullptr : &*found;
}

const TuningTable::Measurement* TuningTable::Best(const TuningKey& key) const {
  const auto row = rows_.find(key);
  return row == rows_.end() || std::isinf(row->second[0].seconds) ? nullptr : row->second.data();
}

std::string TuningTablePath(std::string_view flag) {
  if (flag == "none") return "";
  if (!flag.empty()) return std::string(flag);
  for (const auto& [variable, folder] : {std::pair{"XDG_CACHE_HOME", ""}, std::pair{"HOME", "/.cache"}}) {
    const char* const root = std::getenv(variable);
    if (root != nullptr && root[0] == '/') return absl::StrCat(root, folder, "/kiln/tuning.txt");
  }
  return "";
}

absl::StatusOr<std::string> ReadTuningText(std::string_view flag) {
  const std::string path = TuningTablePath(flag);
  if (path.empty() || (flag.empty() && access(path.c_str(), F_OK) != 0)) return "";
  return ReadFile(path);
}

absl::StatusOr<TuningTable> LoadTuningTable(std::string_view flag) {
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadTuningText(flag));
  return TuningTable::Parse(text, TuningTablePath(flag));
}

std::string TuningDevice(std::string_view target) {
  static const absl::NoDestructor<std::string> kCpuModel(CpuModel());
  return target.empty() || target == "host" ? *kCpuModel : std::string(target);
}

std::string ToText(const TuningChoice& choice) {
  return absl::StrJoin(choice, " ", [](std::string* text, const auto& entry) {
    absl::StrAppend(text, Escaped(entry.first, /*is_word=*/true), "=", entry.second);
  });
}

}  // namespace kiln
