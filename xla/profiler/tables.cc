#include "xla/profiler/tables.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla/base/plain_text.h"
#include "xla/base/thread_pool.h"

namespace kiln::profiler {
namespace {

std::string Figure(double value) {
  return absl::StrFormat("%.*f", value < 10 ? 2 : value < 100 ? 1 : 0, value);
}

std::string Scaled(double value, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; value >= 1000 && unit + 1 != units.end(); ++unit) value /= 1000;
  return absl::StrCat(unit == units.begin() ? absl::StrFormat("%.0f", value) : Figure(value), " ", *unit);
}

std::vector<std::string> FiguresOf(const Row& row, double total_seconds) {
  const auto known = [&](double value, const std::string& text) {
    return value > 0 ? (row.work.is_lower_bound ? ">" : "") + text : "-";
  };
  return {absl::StrFormat("%.1f%%", 100 * row.seconds / total_seconds), TimeText(row.seconds),
          known(row.work.flops, Figure(row.flops_per_second() / 1e9)),
          known(row.work.bytes, Figure(row.bytes_per_second() / 1e9)),
          known(row.least_seconds, absl::StrFormat("%.0f%%", 100 * row.share_of_limit()))};
}

void Cut(Table& table, size_t most_rows) {
  const size_t count = table.rows.size() - 1;
  if (count <= most_rows) return;
  table.rows.resize(most_rows + 1);
  absl::StrAppend(&table.title, " (the first ", most_rows, " of ", count, ")");
}

}  // namespace

std::string TimeText(double seconds) { return Scaled(1e9 * seconds, {"ns", "us", "ms", "s"}); }
std::string SizeText(double bytes) { return Scaled(bytes, {"B", "kB", "MB", "GB"}); }

std::vector<std::string> Summary(const Profile& profile) {
  const ProgramWork& work = profile.work;
  std::vector<std::string> sentences = {
      absl::StrCat("A run takes ", TimeText(profile.seconds), " on ", profile.target, ", in ",
                   work.kernels.size(), work.kernels.size() == 1 ? " kernel." : " kernels."),
      absl::StrCat("Peak memory is ", SizeText(work.peak_bytes()), ": arguments ",
                   SizeText(work.parameter_bytes), ", results ", SizeText(work.result_bytes),
                   ", temporaries ", SizeText(work.temporary_bytes), ", constants ",
                   SizeText(work.constant_bytes), ".")};
  if (profile.limits) {
    sentences.push_back(absl::StrFormat(
        "The limits of %d threads are %.0f GFLOP/s in f32, and %.0f GB/s from memory to %.0f from the "
        "nearest cache.",
        ThreadCount(), profile.limits->f32_flops / 1e9, profile.limits->levels.back().bandwidth / 1e9,
        profile.limits->levels.front().bandwidth / 1e9));
  }
  return sentences;
}

std::vector<Table> TablesOf(const Profile& profile, size_t most_rows) {
  Table kernels{"Kernels",
                6,
                {{"share", "time", "GFLOP/s", "GB/s", "of limit", "calls", "kernel", "operations", "line"}}};
  Table lines{"Lines", 5, {{"share", "time", "GFLOP/s", "GB/s", "of limit", "line", "operations"}}};
  Table buffers{"Largest buffers", 1, {{"size", "buffer"}}};
  const double total = profile.kernel_seconds();
  std::vector<Row> slowest = profile.kernels;
  std::erase_if(slowest, [](const Row& row) { return row.calls == 0; });
  std::ranges::stable_sort(slowest, std::greater(), &Row::seconds);
  for (const Row& row : slowest) {
    std::vector<std::string>& cells = kernels.rows.emplace_back(FiguresOf(row, total));
    cells.insert(cells.end(), {absl::StrFormat("%.0f", row.calls), row.name, row.operations, row.line});
  }
  for (const Row& row : profile.lines) {
    std::vector<std::string>& cells = lines.rows.emplace_back(FiguresOf(row, total));
    cells.insert(cells.end(), {row.line.empty() ? "(no line)" : row.line, row.operations});
  }
  for (const BufferUse& buffer : profile.work.buffers) {
    buffers.rows.push_back({SizeText(buffer.bytes), buffer.description});
  }
  Cut(kernels, most_rows);
  Cut(lines, most_rows);
  Cut(buffers, std::max<size_t>(most_rows / 3, 1));
  return {kernels, lines, buffers};
}

std::string ToText(const Profile& profile, size_t most_rows) {
  std::vector<std::string> lines = Summary(profile);
  lines.insert(lines.begin(), "Profile of " + profile.name);
  for (const Table& table : TablesOf(profile, most_rows)) {
    lines.insert(lines.end(), {"", table.title});
    std::vector<int> widths(table.rows[0].size());
    for (const auto& row : table.rows) {
      for (size_t i = 0; i < row.size(); ++i) {
        widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
      }
    }
    for (const auto& row : table.rows) {
      std::string& line = lines.emplace_back();
      for (size_t i = 0; i < row.size(); ++i) {
        absl::StrAppendFormat(&line, "  %*s", i < table.figure_columns ? widths[i] : -widths[i], row[i]);
      }
      absl::StripTrailingAsciiWhitespace(&line);
    }
  }
  for (std::string& line : lines) line = Printable(std::move(line));  // Names come from the program.
  return absl::StrCat(absl::StrJoin(lines, "\n"), "\n");
}

}  // namespace kiln::profiler
