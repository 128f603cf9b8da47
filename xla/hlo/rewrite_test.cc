#include "xla/hlo/rewrite.h"

#include "gtest/gtest.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/testing.h"
#include "xla/hlo/verifier.h"

namespace kiln {
namespace {

std::optional<Values> SubtractByAdding(Builder& builder, Instruction& instruction) {
  if (instruction.opcode != Opcode::kSubtract) return std::nullopt;
  const Value negated = builder.Unary(Opcode::kNegate, instruction.operands[1]);
  return Values{builder.Binary(Opcode::kAdd, instruction.operands[0], negated)};
}

TEST(RewriteTest, ReplacesUsesResultsAndRegions) {
  Module module = ParseOrDie(R"(
    f { a = f32[] parameter(0)  b = subtract(a, a), metadata={op_name="b"} }
    main { x = f32[] parameter(0)  y = subtract(x, x)  z = call(y), to_apply=f  w = subtract(z, y) })");
  EXPECT_TRUE(Rewrite(module, SubtractByAdding));
  EXPECT_EQ(ToText(module), Canonical(R"(
    f { a = f32[] parameter(0)  n = negate(a), metadata={op_name="b"}  b = add(a, n), metadata={op_name="b"} }
    main { x = f32[] parameter(0)  n = negate(x)  y = add(x, n)  z = call(y), to_apply=f
           m = negate(y)  w = add(z, m) })"));
  EXPECT_FALSE(Rewrite(module, SubtractByAdding));
}

TEST(RewriteTest, KeepsAnInstructionThatStillGivesAResult) {
  Module module = ParseOrDie("main { x = f32[] parameter(0)  y = opt-barrier(x, x) }");
  Rewrite(module, [](Builder&, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kOptimizationBarrier) return std::nullopt;
    return Values{instruction.operands[0], instruction.result(1)};
  });
  EXPECT_EQ(Verify(module), absl::OkStatus());
  EXPECT_EQ(module.entry->results[0]->opcode, Opcode::kParameter);
}

constexpr std::string_view kNested = R"(
    f { a = f32[] parameter(0)  b = () custom-call(), custom_call_target="t", custom_call_has_side_effect=true
        ROOT c = negate(a) }
    branch { a = f32[] parameter(0)  b = call(a), to_apply=f }
    main { i = s32[] parameter(0)  x = f32[] parameter(1)  y = call(x), to_apply=f
           z = conditional(i, y), branch_computations={branch} })";

TEST(RewriteTest, VisitsEachComputationOnceAfterItsRegions) {
  std::vector<std::string> names;
  ForEachComputation(*ParseOrDie(kNested).entry,
                     [&](Computation& visited) { names.push_back(visited.name); });
  EXPECT_EQ(names, (std::vector<std::string>{"f", "branch", "main"}));
}

TEST(ComputationTest, ClonesShareOnlyCallees) {
  const Module module = ParseOrDie(kNested);
  const std::shared_ptr<Computation> clone = module.entry->Clone();
  EXPECT_TRUE(Equivalent(*clone, *module.entry));
  EXPECT_EQ(clone->instructions[2]->regions, module.entry->instructions[2]->regions);
  EXPECT_NE(clone->instructions[3]->regions, module.entry->instructions[3]->regions);
  EXPECT_TRUE(clone->instructions[3]->HasSideEffect());
  EXPECT_FALSE(clone->instructions[1]->HasSideEffect());
}

TEST(EquivalenceTest, SeesAttributesAndWiringButNotNames) {
  const Module module = ParseOrDie(R"(
    f { a = f32[] parameter(0)  b = f32[] parameter(1)  c = subtract(a, b) }
    g { q = f32[] parameter(1)  p = f32[] parameter(0)  r = subtract(p, q) }
    h { a = f32[] parameter(0)  b = f32[] parameter(1)  c = subtract(b, a) }
    main { x = f32[4,4] parameter(0)  z = f32[] parameter(1)
           a = reduce(x, z), dimensions={0}, to_apply=f  b = reduce(x, z), dimensions={0}, to_apply=g
           c = reduce(x, z), dimensions={0}, to_apply=h  d = reduce(x, z), dimensions={1}, to_apply=f
           all = tuple(a, b, c, d) })");
  const auto result = [&](int i) -> const Instruction& { return *module.entry->results[i].instruction; };
  EXPECT_TRUE(SameOperation(result(0), result(1)));
  EXPECT_EQ(HashOperation(result(0)), HashOperation(result(1)));
  EXPECT_FALSE(SameOperation(result(0), result(2)));
  EXPECT_FALSE(SameOperation(result(0), result(3)));
  EXPECT_NE(HashOperation(result(0)), HashOperation(result(3)));
}

TEST(BuilderTest, AddsNothingForAnIdentity) {
  Computation computation;
  Builder builder(&computation);
  const Value x = builder.Parameter({ElementType::kF32, {1, 3}});
  for (Value same : {builder.Convert(x, x.type()), builder.Broadcast(x, {1, 3}, {0, 1}),
                     builder.Reshape(x, {1, 3}), builder.Transpose(x, {0, 1}), builder.Reverse(x, {0}),
                     builder.SliceAlong(x, 1, 0, 3), builder.Concatenate({x}, 0)}) {
    EXPECT_EQ(same, x);
  }
  EXPECT_EQ(builder.SliceAlong(x, 1, 0, 3, 2).shape().ToString(), "f32[1,2]");
  EXPECT_EQ(builder.BitcastConvert(x, ElementType::kU8).shape().ToString(), "u8[1,3,4]");
  EXPECT_EQ(builder.Dot(x, x, {{}, {}, {0}, {0}}, ElementType::kF64).shape().ToString(), "f64[3,3]");
}

}  // namespace
}  // namespace kiln
