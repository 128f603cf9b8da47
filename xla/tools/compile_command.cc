#include "xla/backends/backend.h"
#include "xla/base/status.h"
#include "xla/hlo/text.h"
#include "xla/tools/program_argument.h"

namespace kiln::tools {
namespace {

class CompileCommand final : public Command {
 public:
  std::vector<Parameter> Parameters() override {
    return program_.Parameters(
        {{"--emit", &emit_, "The stage", "STAGE", false, {"hlo", "kernels", "thunks", "llvm", "asm"}}});
  }

  absl::StatusOr<std::string> Run(const Context& context) override {
    const Listing listing = emit_ == "thunks" ? Listing::kThunks
                            : emit_ == "llvm" ? Listing::kLlvm
                            : emit_ == "asm"  ? Listing::kAssembly
                                              : Listing::kKernels;
    KILN_ASSIGN_OR_RETURN(Module module, program_.ReadModule(context));
    KILN_ASSIGN_OR_RETURN(std::string text,
                          ListModule(module, context.options, listing, {program_.target()}));
    return emit_ == "hlo" ? ToText(module) : text;
  }

 private:
  ProgramArgument program_;
  std::string emit_ = "hlo";
};

const bool kRegistered = RegisterCommand<CompileCommand>("compile", "Print a program at some stage");

}  // namespace
}  // namespace kiln::tools
