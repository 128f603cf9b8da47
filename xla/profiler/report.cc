#include "xla/profiler/report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"
#include "xla/profiler/tables.h"

namespace kiln::profiler {
namespace {

using absl::StrAppend;
using absl::StrAppendFormat;

constexpr size_t kMostTableRows = 300;
constexpr size_t kMostDrawnKernels = 3000;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1f2430; --faint: #6b7280; --rule: #e2e5ea; --hot: #d9480f; --cool: #1c7ed6 }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e8ec; --faint: #9aa1ad; --rule: #363b45 } }
body { font: 14px/1.5 system-ui, sans-serif; color: var(--ink); max-width: 1400px; margin: 2em auto; padding: 0 1em }
h2 { margin: 1.8em 0 .3em; font-size: 1.15em } p { margin: .2em 0 } .note { color: var(--faint) }
.scroll { max-height: 32em; overflow: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th { position: sticky; top: 0; background: Canvas; color: var(--faint); font-weight: 500 }
th, td { padding: .2em .6em; border-bottom: 1px solid var(--rule); text-align: left; white-space: nowrap }
td:last-child { white-space: normal; overflow-wrap: anywhere } .figure { text-align: right }
svg text { fill: var(--ink); font-size: 12px } svg .note { fill: var(--faint) }
.grid { stroke: var(--rule) } .roof { fill: none; stroke: var(--cool); stroke-width: 1.5 }
circle, rect { fill: var(--hot); fill-opacity: .65 } circle:hover { fill-opacity: 1 }
.edge { fill: none; stroke: var(--faint); stroke-opacity: .45 }
g:hover .edge { stroke: var(--cool); stroke-opacity: 1; stroke-width: 2 }
</style>
)";

std::string Escaped(std::string_view text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(text, stream);
  return escaped;
}

std::string Caption(const Row& row) {
  return Escaped(absl::StrCat(row.operations.empty() ? row.name : row.operations,
                              row.line.empty() ? "" : " at ", row.line));
}

void AppendTable(const Table& table, std::string& page) {
  StrAppend(&page, "<h2>", table.title, "</h2>\n<div class=scroll><table>\n");
  for (const auto& row : table.rows) {
    StrAppend(&page, "<tr>");
    for (size_t i = 0; i < row.size(); ++i) {
      StrAppend(&page, &row == &table.rows[0] ? "<th" : "<td",
                i < table.figure_columns ? " class=figure>" : ">", Escaped(row[i]));
    }
    StrAppend(&page, "\n");
  }
  StrAppend(&page, "</table></div>\n");
}

// Whole decades, from `first` to `last`, along a stretch of pixels.
struct LogAxis {
  int first, last;
  double start, end;

  double operator()(double value) const {
    return start +
           (end - start) * (std::clamp<double>(std::log10(value), first, last) - first) / (last - first);
  }
};

void AppendRoofline(const Profile& profile, std::string& page) {
  std::vector<const Row*> rows;
  double fastest = profile.limits ? profile.limits->f32_flops : 1e9;
  for (const Row& row : profile.kernels) {
    if (row.work.flops == 0 || row.work.bytes == 0 || row.work.is_lower_bound ||
        rows.size() == kMostDrawnKernels)
      continue;
    rows.push_back(&row);
    fastest = std::max(fastest, row.flops_per_second());
  }
  const int top = static_cast<int>(std::ceil(std::log10(1.5 * fastest / 1e9)));
  const LogAxis x{-2, 4, 60, 880}, y{top - 4, top, 370, 15};
  StrAppend(&page,
            "<h2>Roofline</h2>\n<p class=note>A circle is a kernel, and its area the kernel's time. The "
            "lines are the limits "
            "of f32 arithmetic, of memory and of each cache.</p>\n<svg viewBox='0 0 900 415' width=900 "
            "role=img aria-label='Roofline plot'>\n");
  for (int decade = x.first; decade <= x.last; ++decade) {
    const double value = std::pow(10, decade);
    StrAppendFormat(&page,
                    "<path class=grid d='M%.0f 15V370'/><text x=%.0f y=387 text-anchor=middle>%g</text>\n",
                    x(value), x(value), value);
  }
  for (int decade = y.first; decade <= y.last; ++decade) {
    const double value = std::pow(10, decade);
    StrAppendFormat(&page, "<path class=grid d='M60 %.0fH880'/><text x=54 y=%.0f text-anchor=end>%g</text>\n",
                    y(value), y(value) + 4, value);
  }
  StrAppend(&page,
            "<text class=note x=470 y=408 text-anchor=middle>operations per byte</text>"
            "<text class=note transform='translate(12 190) rotate(-90)' text-anchor=middle>GFLOP/s</text>\n");
  if (profile.limits) {
    const double peak = profile.limits->f32_flops / 1e9;
    for (const Limits::Level& level : profile.limits->levels) {
      const double bandwidth = level.bandwidth / 1e9,
                   lowest = std::max(std::pow(10, x.first), std::pow(10, y.first) / bandwidth);
      StrAppendFormat(
          &page, "<path class=roof d='M%.1f %.1fL%.1f %.1fH880'><title>%.0f GB/s over %s</title></path>\n",
          x(lowest), y(lowest * bandwidth), x(peak / bandwidth), y(peak), bandwidth, SizeText(level.bytes));
    }
  }
  const double total = profile.kernel_seconds();
  for (const Row* row : rows) {
    StrAppendFormat(&page, "<circle cx=%.1f cy=%.1f r=%.1f><title>%s: %s</title></circle>\n",
                    x(row->work.flops / row->work.bytes), y(row->flops_per_second() / 1e9),
                    std::max(2.5, 24 * std::sqrt(row->seconds / total)), TimeText(row->seconds),
                    Caption(*row));
  }
  StrAppend(&page, "</svg>\n");
}

// A row for each kernel, in order, with an arc from each kernel whose result it reads.
void AppendGraph(const Profile& profile, std::string& page) {
  constexpr int kRowHeight = 20, kArcWidth = 150, kBarWidth = 140;
  const size_t count = std::min(profile.kernels.size(), kMostDrawnKernels);
  StrAppendFormat(&page,
                  "<h2>Fused graph</h2>\n<p class=note>%d of %d kernels, in order, with their times. An arc "
                  "comes from each kernel "
                  "whose result one reads.</p>\n<div class=scroll><svg width=1100 height=%d role=img "
                  "aria-label='Graph of kernels'>\n",
                  count, profile.kernels.size(), kRowHeight * count + 8);
  double slowest = 1e-12;
  for (const Row& row : profile.kernels) slowest = std::max(slowest, row.seconds);
  for (int i = 0; i < count; ++i) {
    const Row& row = profile.kernels[i];
    const int middle = kRowHeight * i + 14;
    StrAppend(&page, "<g><title>", Escaped(row.name), "</title>");
    for (const int producer : profile.work.kernels[i].producers) {
      const double bend = kArcWidth - std::min(14 * std::sqrt(2.0 * (i - producer)), 1.25 * kArcWidth);
      const int from = kRowHeight * producer + 14;
      StrAppendFormat(&page, "<path class=edge d='M%d %dC%.0f %d %.0f %d %d %d'/>", kArcWidth, from, bend,
                      from, bend, middle, kArcWidth, middle);
    }
    StrAppendFormat(&page,
                    "<circle cx=%d cy=%d r=4 /><rect x=%d y=%d width=%.1f height=12 /><text class=note x=%d "
                    "y=%d text-anchor=end>%s</text><text x=%d y=%d>%s</text></g>\n",
                    kArcWidth, middle, kArcWidth + 12, middle - 6, kBarWidth * row.seconds / slowest,
                    kArcWidth + kBarWidth + 74, middle + 4, row.calls > 0 ? TimeText(row.seconds) : "not run",
                    kArcWidth + kBarWidth + 86, middle + 4, Caption(row));
  }
  StrAppend(&page, "</svg></div>\n");
}

}  // namespace

std::string ToHtml(const Profile& profile) {
  const std::string title = "Profile of " + Escaped(profile.name);
  std::string page = absl::StrCat(kHead, "<title>", title, "</title>\n<h1>", title, "</h1>\n");
  for (const std::string& sentence : Summary(profile)) StrAppend(&page, "<p>", Escaped(sentence), "</p>\n");
  AppendRoofline(profile, page);
  for (const Table& table : TablesOf(profile, kMostTableRows)) AppendTable(table, page);
  AppendGraph(profile, page);
  return page;
}

}  // namespace kiln::profiler
