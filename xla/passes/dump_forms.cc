#include "xla/passes/dump_forms.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "xla/hlo/text/scanner.h"

namespace kiln {
namespace {

struct Line {
  enum class Kind { kOther, kOpening, kInstruction, kClosing };
  struct Use {
    std::string_view name;  // Part of `text`.
    size_t line;            // That defines it.
  };

  std::string_view text;
  Kind kind = Kind::kOther;
  std::vector<Use> uses;
};

// The names outside quotes, other than keys, types and opcodes.
std::vector<std::string_view> NamesIn(std::string_view line) {
  std::vector<std::string_view> names;
  bool quoted = false;
  for (size_t i = 0; i < line.size();) {
    if (!quoted && text::IsNameCharacter(line[i])) {
      const size_t end = std::find_if_not(line.begin() + i, line.end(), text::IsNameCharacter) - line.begin();
      if (line.substr(end, 1).find_first_of("=[(") != 0) names.push_back(line.substr(i, end - i));
      i = end;
      continue;
    }
    quoted ^= line[i] == '"';
    i += quoted && line[i] == '\\' ? 2 : 1;
  }
  return names;
}

std::vector<Line> Analyze(std::string_view hlo) {
  std::vector<Line> lines;
  // A name is defined before it is used, and a later computation's instructions hide an earlier one's.
  absl::flat_hash_map<std::string_view, size_t> definitions;
  for (const std::string_view text : absl::StrSplit(hlo, '\n')) {
    Line& line = lines.emplace_back(Line{text});
    if (text == "}") line.kind = Line::Kind::kClosing;
    if (text.ends_with(" {")) line.kind = Line::Kind::kOpening;
    if (text.starts_with("  ")) line.kind = Line::Kind::kInstruction;
    const std::vector<std::string_view> names =
        NamesIn(absl::StripPrefix(absl::StripPrefix(text, "  ROOT "), "ENTRY "));
    if (line.kind == Line::Kind::kOther || names.empty()) continue;
    for (size_t i = 1; i < names.size(); ++i) {
      const auto found = definitions.find(names[i]);
      if (found != definitions.end()) line.uses.push_back({names[i], found->second});
    }
    definitions[names[0]] = lines.size() - 1;
  }
  return lines;
}

std::string HtmlText(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Graphviz reads HTML's entities even in a plain string.
std::string DotText(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"\\", "\\\\"}, {"\"", "\\\""}});
}

// The operation, shortened if it is a large constant, over its source.
std::string DotLabel(std::string_view text) {
  constexpr size_t kLongest = 120;
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(absl::StripLeadingAsciiWhitespace(text), absl::MaxSplits(", metadata=", 1));
  size_t length = std::min(parts.first.size(), kLongest);
  while (length < parts.first.size() && !absl::ascii_isascii(parts.first[length])) ++length;
  return absl::StrCat(DotText(parts.first.substr(0, length)), length < parts.first.size() ? "..." : "",
                      parts.second.empty() ? "" : "\\n", DotText(parts.second));
}

}  // namespace

std::string HloToDot(std::string_view hlo) {
  const std::vector<Line> lines = Analyze(hlo);
  std::string nodes, edges;
  for (size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    if (line.kind == Line::Kind::kOther) continue;
    if (line.kind == Line::Kind::kClosing) {
      nodes += "}\n";
      continue;
    }
    const bool opens = line.kind == Line::Kind::kOpening;
    if (opens) absl::StrAppend(&nodes, "subgraph cluster_", i, " {\n");
    absl::StrAppend(&nodes, "  n", i, " [label=\"", DotLabel(absl::StripSuffix(line.text, " {")), "\"",
                    opens ? ", shape=plaintext" : "", "];\n");
    for (const Line::Use& use : line.uses) {
      const bool is_region = lines[use.line].kind == Line::Kind::kOpening;
      absl::StrAppend(&edges, "n", use.line, " -> n", i, is_region ? " [style=dashed]" : "", ";\n");
    }
  }
  return absl::StrCat("digraph {\nnode [shape=box, fontname=monospace];\n", nodes, edges, "}\n");
}

std::string HloToHtml(std::string_view hlo) {
  const std::vector<Line> lines = Analyze(hlo);
  std::string page =
      absl::StrCat("<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>", HtmlText(lines[0].text),
                   "</title>\n<style>:target { background: gold }</style>\n<pre>\n");
  for (size_t i = 0; i < lines.size(); ++i) {
    absl::StrAppend(&page, "<span id=\"n", i, "\">");
    const char* done = lines[i].text.data();
    for (const auto& [name, line] : lines[i].uses) {
      absl::StrAppend(&page, HtmlText({done, name.data()}), "<a href=\"#n", line, "\">", name, "</a>");
      done = name.data() + name.size();
    }
    absl::StrAppend(&page, HtmlText({done, lines[i].text.data() + lines[i].text.size()}), "</span>\n");
  }
  return page + "</pre>\n";
}

}  // namespace kiln
