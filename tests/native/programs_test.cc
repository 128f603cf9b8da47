// Runs seeded random programs and the math functions as native output, for the target that the build names.
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "xla/backends/backend.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/codegen/external_tools.h"
#include "xla/codegen/testing/accuracy.h"
#include "xla/hlo/builder.h"
#include "xla/native/native_output.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/testing/differential.h"

namespace kiln {
namespace {

std::string Setting(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<Literals> RunNatively(Module& module, LiteralSpan arguments) {
  const Shapes shapes = ShapesOf(module.entry->results);
  // The evaluator rounds after every operation.
  KILN_ASSIGN_OR_RETURN(const Artifact artifact,
                        CompileModule(module, {.allow_excess_precision = false},
                                      {.target = Setting("KILN_TEST_TARGET"), .is_standalone = true}));
  KILN_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  KILN_RETURN_IF_ERROR(WriteNativeOutput(artifact, {NativeOutput::Form::kObject, folder.PathOf("model.o")}));

  Literals buffers(arguments.begin(), arguments.end());
  for (const Shape& shape : shapes) buffers.emplace_back(shape);
  std::vector<std::string> command = {"tests/native/run_model.sh", Setting("KILN_TOOLCHAIN"),
                                      Setting("KILN_TEST_TARGET"), folder.PathOf("model.o")};
  for (const Literal& buffer : buffers) {
    command.push_back(folder.PathOf(absl::StrCat(command.size())));
    KILN_RETURN_IF_ERROR(WriteFile(command.back(), BytesOf(buffer)));
  }
  KILN_RETURN_IF_ERROR(RunProgram(command));
  Literals results;
  for (size_t i = 0; i < shapes.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(command[command.size() - shapes.size() + i]));
    KILN_ASSIGN_OR_RETURN(results.emplace_back(), LiteralFromProto(ToProto(shapes[i]), bytes));
  }
  return results;
}

TEST(NativeProgramsTest, RandomProgramsAgreeWithTheEvaluator) {
  const int count = std::stoi(Setting("KILN_TEST_SEEDS"));
  for (int seed = 0; seed < count; ++seed) {
    const auto check = [](const TestProgram& program) { return FindDifference(program, RunNatively); };
    EXPECT_EQ(CheckAndShrink(MakeRandomProgram(seed), check).value_or(""), "") << "seed " << seed;
  }
}

// One program for each type applies all its functions.
TEST(NativeProgramsTest, MathFunctionsStayWithinTheirBounds) {
  if (Setting("KILN_TEST_TARGET") == "host") GTEST_SKIP() << "//xla/codegen:codegen_test covers the host";
  const Target target = CpuTarget(Setting("KILN_TEST_TARGET"), {}).value();
  for (const ElementType type :
       {ElementType::kF32, ElementType::kF64, ElementType::kC64, ElementType::kC128}) {
    Module module{.name = "math", .entry = std::make_shared<Computation>()};
    Builder builder(module.entry.get());
    Literals arguments;
    std::vector<std::pair<const MathFunction*, std::vector<Literal>>> cases;
    for (const MathFunction& function : MathFunctions(type)) {
      for (const auto& operands : {RandomOperands(function, type, 6001), SpecialOperands(function, type)}) {
        Values parameters;
        for (const Literal& operand : operands) {
          parameters.push_back(builder.Parameter(arguments.emplace_back(operand).shape()));
        }
        module.entry->results.push_back(builder.Infer(function.opcode, parameters)->result());
        cases.emplace_back(&function, operands);
      }
    }
    const Literals results = RunNatively(module, arguments).value();
    for (size_t i = 0; i < cases.size(); ++i) {
      const auto& [function, operands] = cases[i];
      const WorstError worst = MeasureError(*function, target, operands, results[i]);
      EXPECT_LE(worst.ulps, function->bound) << worst.where;
    }
  }
}

}  // namespace
}  // namespace kiln
