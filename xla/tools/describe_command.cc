#include <utility>

#include "xla/base/plain_text.h"
#include "xla/base/status.h"
#include "xla/runtime/format/bundle.h"
#include "xla/tools/command.h"

namespace kiln::tools {
namespace {

void AppendArrays(std::string_view role, const std::vector<format::NamedArray>& arrays, std::string& text) {
  for (const auto& [name, shape] : arrays) {
    absl::StrAppend(&text, role, " ", shape, name.empty() ? "" : " ", name, "\n");
  }
}

class DescribeCommand final : public Command {
 public:
  std::vector<Parameter> Parameters() override { return {{"FILE", &path_, "An artifact", "", true}}; }

  absl::StatusOr<std::string> Run(const Context&) override {
    KILN_ASSIGN_OR_RETURN(const format::Bundle bundle, format::ReadBundle(path_));
    std::string text = absl::StrCat("program ", bundle.signature.name, "\n");
    AppendArrays("parameter", bundle.signature.parameters, text);
    AppendArrays("result", bundle.signature.results, text);
    for (const format::Variant& variant : bundle.variants) {
      absl::StrAppend(&text, "target ", variant.target);
      for (const auto& [name, value] : variant.flags) absl::StrAppend(&text, " --", name, "=", value);
      absl::StrAppend(&text, variant.has_usable_code() ? "" : " (from another release)", "\n");
    }
    return Printable(std::move(text), "\n");
  }

 private:
  std::string path_;
};

const bool kRegistered = RegisterCommand<DescribeCommand>(
    "describe", "List an artifact's parameters, results and targets, without loading its code");

}  // namespace
}  // namespace kiln::tools
