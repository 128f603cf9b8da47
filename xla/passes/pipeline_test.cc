#include "xla/passes/pipeline.h"

#include <algorithm>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/testing.h"
#include "xla/testing/differential.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

// What backends rely on.
absl::Status CheckLowered(Module& module) {
  absl::Status status;
  const auto is_empty = [](const Shape& shape) { return shape.element_count() == 0; };
  ForEachComputation(*module.entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      const bool may_be_empty =
          instruction->opcode == Opcode::kConstant ||
          (instruction->opcode == Opcode::kParameter && &computation == module.entry.get());
      if (instruction->opcode == Opcode::kCall ||
          std::ranges::any_of(instruction->operands, is_empty, &Value::shape) ||
          (!may_be_empty && std::ranges::any_of(instruction->shapes, is_empty))) {
        status = InvalidArgument(Describe(*instruction), " remains");
      }
    }
  });
  return status;
}

void ExpectRandomProgramsKeepTheirResults(const Options& options, uint64_t first_seed, uint64_t count) {
  const auto optimize_and_run = [&](Module& module, LiteralSpan arguments) -> absl::StatusOr<Literals> {
    KILN_RETURN_IF_ERROR(Optimize(module, options));
    KILN_RETURN_IF_ERROR(CheckLowered(module));
    return Evaluate(*module.entry, arguments);
  };
  const auto check = [&](const TestProgram& program) { return FindDifference(program, optimize_and_run); };
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    const TestProgram program = MakeRandomProgram(seed, /*most_elements=*/1000);
    if (const auto report = CheckAndShrink(program, check)) ADD_FAILURE() << *report;
  }
}

TEST(PipelineTest, KeepsTheResultsOfRandomPrograms) {
  ExpectRandomProgramsKeepTheirResults({.verify_each_pass = true}, 0, 750);
}

TEST(PipelineTest, LowersWithoutOptimizations) {
  ExpectRandomProgramsKeepTheirResults({.enable_hlo_passes_only = "none"}, 750, 250);
}

// The shape of JAX's Threefry: the rotation amounts are carried, and change places on every trip.
TEST(PipelineTest, TurnsALoopOfRotationsIntoShiftsByConstants) {
  const auto optimize = [](Module& module) -> absl::StatusOr<bool> {
    KILN_RETURN_IF_ERROR(Optimize(module, {}));
    return true;
  };
  EXPECT_EQ(FormulaAfter(optimize, R"(
    round {
      x = u32[8] parameter(0)  amounts = u32[2] parameter(1)
      first = slice(amounts), slice={[0:1]}  scalar = u32[] reshape(first)
      spread = u32[8] broadcast(scalar), dimensions={}  y = shift-left(x, spread)
    }
    more {
      i = s32[] parameter(0)  x = u32[8] parameter(1)  a = u32[2] parameter(2)  b = u32[2] parameter(3)
      n = s32[] constant(3)  go = compare(i, n), direction=LT
    }
    step {
      i = s32[] parameter(0)  x = u32[8] parameter(1)  a = u32[2] parameter(2)  b = u32[2] parameter(3)
      one = s32[] constant(1)  next = add(i, one)  y = call(x, a), to_apply=round  t = tuple(next, y, b, a)
    }
    main {
      x = u32[8] parameter(0)  i = s32[] constant(0)  a = u32[2] constant({3, 4})  b = u32[2] constant({5, 6})
      t = tuple(i, x, a, b)  loop = while(t), condition=more, body=step  y = get-tuple-element(loop), index=1
    })"),
            "shift-left(shift-left(shift-left(p0, 3), 5), 3)");
}

TEST(PipelineTest, FindsPassesByName) {
  Module module = ParseOrDie("main { x = f32[] parameter(0)  a = negate(x)  b = negate(a) }");
  EXPECT_EQ(RunPipeline(*PassesNamed("simplify,dce"), module, {}), absl::OkStatus());
  EXPECT_EQ(module.entry->instructions.size(), 1);
  EXPECT_THAT(
      PassesNamed("cse,simplfy").status().message(),
      testing::AllOf(testing::HasSubstr("no pass is named \"simplfy\""), testing::HasSubstr(" simplify,")));
}

}  // namespace
}  // namespace kiln
