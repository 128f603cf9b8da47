// Writes the forms that a program takes to the folder that --xla_dump_to names.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/base/options.h"

namespace kiln {

// One dumper serves one compilation, whose files are all named "module_NUMBER.NAME.LABEL".
class Dumper {
 public:
  Dumper() = default;  // Dumps nothing.
  static absl::StatusOr<Dumper> Create(const Options& options, std::string_view module_name);

  bool enabled() const { return !folder_.empty(); }
  bool WantsPass(std::string_view pass_name) const;

  // `label` ends the file's name, as in "kernels.txt". `text` is called only if the dumper is enabled.
  absl::Status Write(std::string_view label, absl::FunctionRef<std::string()> text) const;
  // Writes HLO text in each form that was asked for, adding that form's suffix to `label`.
  absl::Status WriteHlo(std::string_view label, absl::FunctionRef<std::string()> text) const;

 private:
  std::string folder_;  // "-" is standard output.
  std::string prefix_;
  std::string pass_pattern_;
  bool as_text_ = false, as_dot_ = false, as_html_ = false;
};

Options WithoutDumps(Options options);

}  // namespace kiln
