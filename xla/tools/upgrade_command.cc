#include "xla/api/exporter.h"
#include "xla/base/status.h"
#include "xla/runtime/custom/user_kernels.h"
#include "xla/tools/program_argument.h"

namespace kiln::tools {
namespace {

class UpgradeCommand final : public Command {
 public:
  std::vector<Parameter> Parameters() override {
    return {{"FILE", &path_, "An artifact of any release", "", true},
            {"--target", &targets_, "A target to add to those that it has", "TARGET"},
            {"--kernels", &kernel_libraries_, "A shared library of custom kernels that it calls", "FILE"},
            {"-o,--output", &output_, "Write this file, and leave FILE as it is", "OUTPUT"}};
  }

  absl::StatusOr<std::string> Run(const Context& context) override {
    KILN_ASSIGN_OR_RETURN(format::Bundle bundle, format::ReadBundle(path_));
    for (const std::string& library : kernel_libraries_) KILN_RETURN_IF_ERROR(LoadKernels(library));
    KILN_RETURN_IF_ERROR(Upgrade(bundle, SplitTargets(targets_), context.options));
    KILN_RETURN_IF_ERROR(WriteBundle(bundle, output_.empty() ? path_ : output_));
    return "";
  }

 private:
  std::string path_, output_;
  std::vector<std::string> targets_, kernel_libraries_;
};

const bool kRegistered =
    RegisterCommand<UpgradeCommand>("upgrade", "Compile an artifact again, from the source that it embeds");

}  // namespace
}  // namespace kiln::tools
