#include "xla/api/exporter.h"
#include "xla/backends/backend.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/hlo/text.h"
#include "xla/tools/program_argument.h"

namespace kiln::tools {
namespace {

class CompileCommand final : public Command {
 public:
  std::vector<Parameter> Parameters() override {
    return program_.Parameters(
        {{"-o,--output", &output_, "The file to write", "FILE"},
         {"--emit",
          &emit_,
          "What to make; by default an artifact with -o, and otherwise hlo",
          "FORM",
          false,
          {"artifact", "shared", "object", "hlo", "kernels", "thunks", "llvm", "asm"}},
         {"--name", &name_, "Of the C function in a shared library or object; by default the file's",
          "NAME"}});
  }

  absl::StatusOr<std::string> Run(const Context& context) override {
    if (emit_.empty()) emit_ = output_.empty() ? "hlo" : "artifact";
    const bool is_native = emit_ == "shared" || emit_ == "object";
    KILN_REQUIRE(is_native || name_.empty(), "--name is for --emit shared and --emit object");
    KILN_RETURN_IF_ERROR(program_.RequireOtherFile(output_));
    if (is_native || emit_ == "artifact") {
      KILN_REQUIRE(!output_.empty(), "--emit ", emit_, " needs -o FILE");
      KILN_RETURN_IF_ERROR(is_native ? WriteLibrary(context) : WriteArtifact(context));
      return "";
    }
    KILN_ASSIGN_OR_RETURN(std::string text, List(context));
    if (output_.empty()) return text;
    KILN_RETURN_IF_ERROR(WriteFile(output_, text));
    return "";
  }

 private:
  absl::Status WriteArtifact(const Context& context) const {
    format::Bundle bundle;
    for (const std::string& target : program_.targets()) {
      KILN_ASSIGN_OR_RETURN(const ProgramArgument::Source source, program_.ReadSource(context, target));
      KILN_RETURN_IF_ERROR(AddVariant(bundle, source.bytes, target, source.options, source.file_name));
      if (source.names) KILN_RETURN_IF_ERROR(CopyNames(*source.names, bundle.signature));
    }
    return WriteBundle(bundle, output_);
  }

  absl::Status WriteLibrary(const Context& context) const {
    KILN_RETURN_IF_ERROR(program_.RequireOneTarget());
    KILN_ASSIGN_OR_RETURN(const ProgramArgument::Source source,
                          program_.ReadSource(context, program_.target()));
    return WriteNative(source.bytes, program_.target(), source.options,
                       source.names.value_or(format::Signature()), {emit_, output_, name_}, source.file_name);
  }

  absl::StatusOr<std::string> List(const Context& context) const {
    const Listing listing = emit_ == "thunks" ? Listing::kThunks
                            : emit_ == "llvm" ? Listing::kLlvm
                            : emit_ == "asm"  ? Listing::kAssembly
                                              : Listing::kKernels;
    KILN_RETURN_IF_ERROR(program_.RequireOneTarget());
    KILN_ASSIGN_OR_RETURN(const ProgramArgument::Source source,
                          program_.ReadSource(context, program_.target()));
    KILN_ASSIGN_OR_RETURN(Module module, source.Parse());
    KILN_ASSIGN_OR_RETURN(const Destination destination, DestinationOf(program_.target()));
    KILN_ASSIGN_OR_RETURN(std::string text, ListModule(module, source.options, listing, destination));
    return emit_ == "hlo" ? ToText(module) : text;
  }

  ProgramArgument program_;
  std::string output_, emit_, name_;
};

const bool kRegistered = RegisterCommand<CompileCommand>(
    "compile", "Compile a program into an artifact or a library, or print it at some stage");

}  // namespace
}  // namespace kiln::tools
