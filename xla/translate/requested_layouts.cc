#include "xla/translate/requested_layouts.h"

#include "xla/base/status.h"
#include "xla/translate/vhlo/program.h"

namespace kiln {
namespace {

constexpr std::string_view kAttribute = "mhlo.layout_mode";

std::vector<std::string> LayoutsIn(const vhlo::Attribute& dictionaries) {
  std::vector<std::string> layouts;
  for (const vhlo::Attribute* dictionary : dictionaries.elements) {
    const std::string_view mode = dictionary->Get(kAttribute).String();
    layouts.emplace_back(mode.starts_with('{') ? mode : "");  // Otherwise "default" or "auto".
  }
  return layouts;
}

}  // namespace

absl::StatusOr<RequestedLayouts> ReadRequestedLayouts(std::string_view bytecode) {
  if (!vhlo::Program::HasString(bytecode, kAttribute)) return RequestedLayouts();  // Nearly always.
  KILN_ASSIGN_OR_RETURN(const vhlo::Program program, vhlo::Program::Read(bytecode));
  const vhlo::Operation* const main = program.Main();
  if (main == nullptr) return RequestedLayouts();
  return RequestedLayouts{LayoutsIn(main->Get("arg_attrs")), LayoutsIn(main->Get("res_attrs"))};
}

}  // namespace kiln
