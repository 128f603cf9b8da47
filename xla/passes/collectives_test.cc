#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/text.h"
#include "xla/hlo/verifier.h"
#include "xla/passes/canonicalize_collectives.h"
#include "xla/passes/combine_collectives.h"
#include "xla/passes/eliminate_dead_code.h"
#include "xla/passes/scatter_reductions.h"
#include "xla/testing/devices.h"

namespace kiln {
namespace {

Module Parse(std::string_view body) {
  absl::StatusOr<Module> module = ParseModule(absl::StrCat(R"(
    HloModule m, replica_count=4
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    least { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] minimum(a, b) }
    odd { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] subtract(a, b) }
    ENTRY main {
      number = u32[] replica-id()
      scale = f32[] convert(number)
      scales = f32[3,4] broadcast(scale), dimensions={}
      c = f32[3,4] constant({{1, -2, 3, 0}, {-1, 2, 1, 1}, {0, -0, 2, -3}})
      x = f32[3,4] subtract(c, scales)
      )",
                                                           body, "}"));
  EXPECT_EQ(module.status(), absl::OkStatus());
  return *std::move(module);
}

// The collectives of the entry, each with its number of operands, after checking that no result has changed.
std::string CollectivesAfter(std::string_view body, int64_t threshold) {
  Module module = Parse(body);
  const std::vector<Literals> none(4), expected = *EvaluateTogether(*module.entry, none);
  Options options;
  options.gpu_all_reduce_combine_threshold_bytes = threshold;
  EXPECT_EQ(CanonicalizeCollectives(module).status(), absl::OkStatus());
  EXPECT_EQ(ScatterReductions(module).status(), absl::OkStatus());
  EXPECT_EQ(EliminateDeadCode(module).status(), absl::OkStatus());
  EXPECT_EQ(CombineCollectives(module, options).status(), absl::OkStatus());
  EXPECT_EQ(Verify(module), absl::OkStatus());
  EXPECT_TRUE(*EvaluateTogether(*module.entry, none) == expected);
  std::string text;
  for (const auto& instruction : module.entry->instructions) {
    if (!IsCollective(instruction->opcode)) continue;
    EXPECT_EQ(instruction->get<Collective>().dimension, 0);
    absl::StrAppend(&text, instruction->opcode, "/", instruction->operands.size(), " ");
  }
  return text;
}

TEST(CanonicalizeCollectivesTest, MovesDimensionsToTheFront) {
  EXPECT_EQ(CollectivesAfter(R"(
    g = f32[3,8] all-gather(x), replica_groups={{0,2},{3,1}}, dimensions={1}
    t = f32[3,8] all-to-all(g), replica_groups={{0,1,2,3}}, dimensions={1}
    ROOT s = f32[3,4] reduce-scatter(t), replica_groups={{0,1},{2,3}}, dimensions={1}, to_apply=sum)",
                             0),
            "all-gather/1 all-to-all/1 reduce-scatter/1 ");
}

TEST(CanonicalizeCollectivesTest, AppliesOtherCombinersLocally) {
  EXPECT_EQ(CollectivesAfter(R"(
    m = f32[3,4] all-reduce(x), replica_groups={{0,1,2},{3}}, to_apply=least
    r = f32[3,4] all-reduce(m), replica_groups={{0,3},{1,2}}, to_apply=odd
    ROOT s = f32[3,2] reduce-scatter(r), replica_groups={{0,1},{2,3}}, dimensions={1}, to_apply=odd)",
                             0),
            "all-reduce/1 all-gather/1 all-to-all/1 ");
}

TEST(CanonicalizeCollectivesTest, DropsGroupsOfOne) {
  EXPECT_EQ(
      CollectivesAfter("ROOT r = f32[3,4] all-reduce(x), replica_groups={{0},{1},{2},{3}}, to_apply=sum", 0),
      "");
}

TEST(ScatterReductionsTest, NeedsEachDeviceToKeepADifferentPart) {
  const auto with_start = [](std::string_view start) {
    return CollectivesAfter(absl::StrCat(R"(
      a = f32[3,4] all-reduce(x), replica_groups={}, to_apply=sum
      t = f32[4,3] transpose(a), dimensions={1,0}
      three = u32[] constant(3)
      start = u32[] )",
                                         start, R"((three, number)
      ROOT s = f32[1,3] dynamic-slice(t, start, three), dynamic_slice_sizes={1,3})"),
                            0);
  };
  EXPECT_EQ(with_start("subtract"), "reduce-scatter/1 ");
  EXPECT_EQ(with_start("multiply"), "all-reduce/1 ");
}

TEST(CombineCollectivesTest, JoinsIndependentOnesUpToTheThreshold) {
  constexpr std::string_view kBody = R"(
    a = f32[3,4] all-reduce(x), replica_groups={}, to_apply=sum
    early_user = f32[3,4] multiply(a, x)
    y = f32[3,4] multiply(x, x)
    b = f32[3,4] all-reduce(y), replica_groups={}, to_apply=sum
    pairs = f32[3,4] all-reduce(y), replica_groups={{0,1},{2,3}}, to_apply=sum
    d = f32[3,4] all-reduce(scales), replica_groups={}, to_apply=sum
    dependent = f32[3,4] all-reduce(early_user), replica_groups={}, to_apply=sum
    ROOT all = (f32[3,4], f32[3,4], f32[3,4], f32[3,4]) tuple(b, pairs, d, dependent))";
  EXPECT_EQ(CollectivesAfter(kBody, 1000), "all-reduce/3 all-reduce/1 all-reduce/1 ");
  EXPECT_EQ(CollectivesAfter(kBody, 96), "all-reduce/2 all-reduce/1 all-reduce/2 ");
}

}  // namespace
}  // namespace kiln
