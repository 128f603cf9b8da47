#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "xla/tools/command.h"

namespace kiln::tools {
namespace {

class FlagsCommand final : public Command {
 public:
  absl::StatusOr<std::string> Run(const Context&) override {
    std::string active, inert;
    for (const FlagDescription& flag : ListFlags()) {
      const std::string fallback =
          flag.default_value.empty() ? "" : absl::StrCat(" (default ", flag.default_value, ")");
      absl::StrAppendFormat(flag.has_effect ? &active : &inert, "--%s=<%s>%s\n    %s\n", flag.name, flag.type,
                            fallback, flag.help);
    }
    return absl::StrCat(active, "\nAccepted, with no effect:\n\n", inert);
  }
};

const bool kRegistered =
    RegisterCommand<FlagsCommand>("flags", "List the flags that Kiln reads from XLA_FLAGS");

}  // namespace
}  // namespace kiln::tools
