#include "xla/passes/dumper.h"

#include <regex.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/passes/dump_forms.h"

namespace kiln {
namespace {

constexpr std::string_view kStandardOutput = "-";

// Whether the extended regular expression `pattern` matches any part of `text`.
absl::StatusOr<bool> Search(std::string_view flag, const std::string& pattern, std::string_view text) {
  regex_t compiled;
  if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    return InvalidArgument("--", flag, ": \"", pattern, "\" is not a valid regular expression");
  }
  const bool found = regexec(&compiled, std::string(text).c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

// Names come from the user's program, so they may hold separators or exceed what a file system allows.
std::string FileNamePart(std::string_view name) {
  constexpr size_t kLongest = 100;
  std::string part(name.substr(0, kLongest));
  for (char& c : part) {
    if (!absl::ascii_isalnum(c) && c != '-' && c != '.') c = '_';
  }
  return part;
}

}  // namespace

absl::StatusOr<Dumper> Dumper::Create(const Options& options, std::string_view module_name) {
  Dumper dumper;
  const bool is_binary = options.dump_hlo_as_proto || options.dump_hlo_snapshots;
  const bool is_drawn = options.dump_hlo_as_dot || options.dump_hlo_as_html;
  if (options.dump_to.empty() && options.dump_hlo_pass_re.empty() && options.dump_hlo_module_re.empty() &&
      !options.dump_hlo_as_text && !is_drawn && !is_binary) {
    return dumper;
  }
  if (is_binary && (options.dump_to.empty() || options.dump_to == kStandardOutput)) {
    return InvalidArgument(
        "--xla_dump_hlo_as_proto and --xla_dump_hlo_snapshots need --xla_dump_to=DIRECTORY");
  }
  KILN_RETURN_IF_ERROR(Search("xla_dump_hlo_pass_re", options.dump_hlo_pass_re, "").status());
  KILN_ASSIGN_OR_RETURN(const bool wanted,
                        Search("xla_dump_hlo_module_re", options.dump_hlo_module_re, module_name));
  if (!wanted) return dumper;

  static std::atomic<int> module_count = 0;
  dumper.folder_ = options.dump_to.empty() ? kStandardOutput : options.dump_to;
  dumper.prefix_ = absl::StrFormat("module_%04d.%s.", module_count++, FileNamePart(module_name));
  dumper.pass_pattern_ = options.dump_hlo_pass_re;
  dumper.as_text_ = options.dump_hlo_as_text || !is_drawn;
  dumper.as_dot_ = options.dump_hlo_as_dot;
  dumper.as_html_ = options.dump_hlo_as_html;
  if (dumper.folder_ != kStandardOutput) {
    std::error_code error;
    std::filesystem::create_directories(dumper.folder_, error);
    if (error) return InvalidArgument("--xla_dump_to: cannot create ", dumper.folder_, ": ", error.message());
  }
  return dumper;
}

bool Dumper::WantsPass(std::string_view pass_name) const {
  return !pass_pattern_.empty() && Search("xla_dump_hlo_pass_re", pass_pattern_, pass_name).value_or(false);
}

absl::Status Dumper::Write(std::string_view label, absl::FunctionRef<std::string()> text) const {
  if (!enabled()) return absl::OkStatus();
  const std::string name = prefix_ + FileNamePart(label);
  if (folder_ != kStandardOutput) {
    const absl::Status written = WriteFile(absl::StrCat(folder_, "/", name), text(), Flush::kNo);
    return written.ok() ? written
                        : absl::Status(written.code(), absl::StrCat("--xla_dump_to: ", written.message()));
  }
  absl::PrintF("// %s\n%s\n", name, text());
  std::fflush(stdout);
  return absl::OkStatus();
}

absl::Status Dumper::WriteHlo(std::string_view label, absl::FunctionRef<std::string()> text) const {
  if (!enabled()) return absl::OkStatus();
  const std::string hlo = text();
  if (as_text_) KILN_RETURN_IF_ERROR(Write(absl::StrCat(label, ".txt"), [&] { return hlo; }));
  if (as_dot_) KILN_RETURN_IF_ERROR(Write(absl::StrCat(label, ".dot"), [&] { return HloToDot(hlo); }));
  if (as_html_) KILN_RETURN_IF_ERROR(Write(absl::StrCat(label, ".html"), [&] { return HloToHtml(hlo); }));
  return absl::OkStatus();
}

Options WithoutDumps(Options options) {
  options.dump_to = options.dump_hlo_pass_re = options.dump_hlo_module_re = "";
  options.dump_hlo_as_text = options.dump_hlo_as_dot = options.dump_hlo_as_html = false;
  options.dump_hlo_as_proto = options.dump_hlo_snapshots = false;
  return options;
}

}  // namespace kiln
