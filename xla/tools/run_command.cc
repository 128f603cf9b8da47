#include "xla/base/status.h"
#include "xla/client/program.h"
#include "xla/hlo/text/literals.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/tools/array_files.h"
#include "xla/tools/program_argument.h"

namespace kiln::tools {
namespace {

// A small array in full, and the first elements of a large one.
std::string Preview(const Literal& literal) {
  constexpr int64_t kMostInFull = 64, kHeadCount = 8;
  const Shape& shape = literal.shape();
  if (shape.byte_size() == 0) return shape.ToString();
  if (shape.element_count() <= kMostInFull) return absl::StrCat(shape, " ", text::LiteralText(literal));
  const Shape head{shape.type, {kHeadCount}};
  std::string values = text::LiteralText(Literal(head, literal.bytes().first(head.byte_size())));
  return absl::StrCat(shape, " ", values.insert(values.size() - 1, ", ..."));
}

class RunCommand final : public Command {
 public:
  std::vector<Parameter> Parameters() override {
    return program_.Parameters(
        {{"INPUT", &inputs_, ".npy or .npz files with the arguments, in order; random if none"},
         {"-o,--output", &output_, "Write the results to this .npz or .npy file", "FILE"},
         {"--seed", &seed_, "Seed of the random arguments", "N"}});
  }

  absl::StatusOr<std::string> Run(const Context& context) override {
    KILN_RETURN_IF_ERROR(program_.RequireOtherFile(output_));
    KILN_ASSIGN_OR_RETURN(Artifact artifact, program_.Compile(context));
    std::vector<Shape> parameters;
    for (const proto::Shape& shape : artifact.program.parameters()) {
      KILN_ASSIGN_OR_RETURN(parameters.emplace_back(), FromProto(shape));
    }
    KILN_ASSIGN_OR_RETURN(const std::vector<Literal> inputs, inputs_.empty()
                                                                 ? RandomArguments(parameters, seed_)
                                                                 : ReadArguments(inputs_, parameters));
    KILN_ASSIGN_OR_RETURN(const std::vector<Literal> results, client::Run(std::move(artifact), inputs));
    std::string text;
    if (!output_.empty()) {
      KILN_RETURN_IF_ERROR(WriteResults(output_, results));
    } else {
      for (const Literal& result : results) absl::StrAppend(&text, Preview(result), "\n");
    }
    return text;
  }

 private:
  ProgramArgument program_;
  std::vector<std::string> inputs_;
  std::string output_;
  uint64_t seed_ = 0;
};

const bool kRegistered = RegisterCommand<RunCommand>("run", "Run a program once");

}  // namespace
}  // namespace kiln::tools
