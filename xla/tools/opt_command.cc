#include "absl/strings/str_join.h"
#include "xla/backends/backend.h"
#include "xla/base/status.h"
#include "xla/hlo/text.h"
#include "xla/passes/pipeline.h"
#include "xla/passes/registry.h"
#include "xla/tools/program_argument.h"

namespace kiln::tools {
namespace {

class OptCommand final : public Command {
 public:
  std::vector<Parameter> Parameters() override {
    return program_.Parameters(
        {{"--passes", &passes_, "Passes to run in place of the whole pipeline", "A,B"}});
  }

  std::string Footer() const override {
    return absl::StrCat("Passes: ", absl::StrJoin(PassNames(), ", "),
                        "\n\nThose of backends, which --xla_disable_hlo_passes can name too: ",
                        absl::StrJoin(BackendOptimizations(), ", "));
  }

  absl::StatusOr<std::string> Run(const Context& context) override {
    KILN_ASSIGN_OR_RETURN(Module module, program_.ReadModule(context));
    if (passes_) {
      KILN_ASSIGN_OR_RETURN(const std::vector<Pass> passes, PassesNamed(*passes_));
      KILN_ASSIGN_OR_RETURN(const Dumper dumper, Dumper::Create(context.options, module.name));
      KILN_RETURN_IF_ERROR(RunPipeline(passes, module, context.options, dumper));
    } else if (program_.target() == "host") {
      KILN_RETURN_IF_ERROR(Optimize(module, context.options));
    } else {
      KILN_RETURN_IF_ERROR(
          ListModule(module, context.options, Listing::kKernels, {program_.target()}).status());
    }
    return ToText(module);
  }

 private:
  ProgramArgument program_;
  std::optional<std::string> passes_;
};

const bool kRegistered = RegisterCommand<OptCommand>("opt", "Run passes on a program and print its HLO");

}  // namespace
}  // namespace kiln::tools
