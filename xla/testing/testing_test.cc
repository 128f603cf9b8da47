#include "xla/hlo/testing.h"

#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/verifier.h"
#include "xla/testing/differential.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

using enum Opcode;
using testing::HasSubstr;

absl::StatusOr<bool> ConfuseMaximumWithMinimum(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) {
    return instruction.opcode == kMaximum
               ? std::optional(builder.Infer(kMinimum, instruction.operands)->results())
               : std::nullopt;
  });
}

TEST(RandomProgramTest, IsValidAndCoversWhatTheEvaluatorRuns) {
  std::set<Opcode> opcodes;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const TestProgram program = MakeRandomProgram(seed);
    ASSERT_EQ(Verify(program.module), absl::OkStatus()) << "seed " << seed;
    for (const auto& instruction : program.module.entry->instructions) opcodes.insert(instruction->opcode);
  }
  for (Opcode absent :
       {kMultiplyAdd, kCholesky, kTriangularSolve, kRngBitGenerator, kShard, kCustomCall, kAfterAll}) {
    opcodes.insert(absent);
  }
  for (int i = 0; i < kOpcodeCount; ++i) {
    EXPECT_TRUE(opcodes.contains(Opcode(i)) || SpansDevices(Opcode(i))) << Name(Opcode(i));
  }
}

TEST(RandomProgramTest, DependsOnlyOnItsSeed) {
  EXPECT_EQ(ToText(MakeRandomProgram(7).module), ToText(MakeRandomProgram(7).module));
  EXPECT_TRUE(MakeRandomProgram(7).arguments == MakeRandomProgram(7).arguments);
}

TEST(DifferentialTest, ShrinksToTheFaultyInstruction) {
  const TestProgram program = {ParseOrDie("main { x = f32[] parameter(0)  n = negate(x)  s = add(x, x)  m = "
                                          "maximum(n, s)  y = multiply(m, x)  t = tuple(s, y) }"),
                               {Literal::Scalar(ElementType::kF32, 3)}};
  const auto run = [](Module& module, LiteralSpan arguments) {
    ConfuseMaximumWithMinimum(module).IgnoreError();
    return Evaluate(*module.entry, arguments);
  };
  EXPECT_EQ(CheckAndShrink(program, [&](const TestProgram& each) { return FindDifference(each, run); }),
            "result 0: element 0 is -3 but must be 6\n" +
                Canonical("main { s = f32[] parameter(0)  n = f32[] parameter(1)  m = maximum(n, s) }") +
                "argument 0: 6\nargument 1: -3\n");
}

TEST(PassTestingTest, NoticesAWrongPass) {
  EXPECT_THAT(FormulaAfter(ConfuseMaximumWithMinimum,
                           "main { x = f32[4] parameter(0)  n = negate(x)  m = maximum(x, n) }"),
              HasSubstr("minimum(p0, negate(p0)): result 0: element"));
}

}  // namespace
}  // namespace kiln
