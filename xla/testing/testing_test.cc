#include "xla/hlo/testing.h"

#include <cstdlib>
#include <set>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/verifier.h"
#include "xla/testing/differential.h"
#include "xla/testing/isolation.h"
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

// Other tests cover these, which mean nothing to the evaluator of one device.
bool IsLeftOut(Opcode opcode) {
  return SpansDevices(opcode) ||  // Partitioning makes them of programs with random shardings...
         opcode == kShard ||      // ...which have this.
         opcode == kCustomCall;   // Its meaning is its handler's.
}

TEST(RandomProgramTest, IsValidAndHasEveryOperationAndType) {
  std::set<Opcode> opcodes;
  std::set<ElementType> types;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const TestProgram program = MakeRandomProgram(seed, /*most_elements=*/5000);
    ASSERT_EQ(Verify(program.module), absl::OkStatus()) << "seed " << seed;
    ForEachComputation(*program.module.entry, [&](const Computation& computation) {
      for (const auto& instruction : computation.instructions) opcodes.insert(instruction->opcode);
    });
    for (const Value result : program.module.entry->results) types.insert(result.type());
  }
  for (int i = 0; i < kOpcodeCount; ++i) {
    EXPECT_NE(opcodes.contains(Opcode(i)), IsLeftOut(Opcode(i))) << Name(Opcode(i));
  }
  for (int i = 0; i <= static_cast<int>(ElementType::kToken); ++i) {
    EXPECT_TRUE(types.contains(ElementType(i))) << Name(ElementType(i));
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

TEST(DifferentialTest, ForgivesOnlySmallErrorsOfInexactOperations) {
  const auto difference = [](std::string_view operation, double error) {
    const TestProgram program = {
        ParseOrDie(absl::StrCat("main { x = f32[] parameter(0)  y = ", operation, "(x) }")),
        {Literal::Scalar(ElementType::kF32, 1)}};
    return FindDifference(program, [&](Module& module, LiteralSpan arguments) {
      const double exact = Evaluate(*module.entry, arguments)->front().GetDouble(0);
      return Literals{Literal::Scalar(ElementType::kF32, exact * (1 + error))};
    });
  };
  EXPECT_EQ(difference("sqrt", 0x1p-23), "result 0: element 0 is 1.0000001192092896 but must be 1");
  EXPECT_EQ(difference("rsqrt", 0x1p-18), std::nullopt);
  EXPECT_NE(difference("rsqrt", 0x1p-16), std::nullopt);
}

TEST(IsolationTest, TurnsACrashIntoAFault) {
  EXPECT_EQ(Isolated([] { return std::nullopt; }), std::nullopt);
  EXPECT_EQ(Isolated([] { return "wrong"; }), "wrong");
  EXPECT_THAT(Isolated([]() -> std::nullopt_t { std::abort(); }).value_or(""), HasSubstr("Aborted"));
}

TEST(PassTestingTest, NoticesAWrongPass) {
  EXPECT_THAT(FormulaAfter(ConfuseMaximumWithMinimum,
                           "main { x = f32[4] parameter(0)  n = negate(x)  m = maximum(x, n) }"),
              HasSubstr("minimum(p0, negate(p0)): result 0: element"));
}

}  // namespace
}  // namespace kiln
