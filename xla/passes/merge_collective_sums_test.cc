#include "xla/passes/merge_collective_sums.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

std::string After(std::string_view lines) {
  Module module = ParseOrDie(absl::StrCat(R"(HloModule m, num_partitions=2
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    main { x = f32[4] parameter(0)  y = f32[4] parameter(1)
      a = all-reduce(x), replica_groups={}, to_apply=sum  b = all-reduce(y), replica_groups={}, to_apply=sum )",
                                          lines, "}"));
  EXPECT_TRUE(MergeCollectiveSums(module).ok());
  return Formula(*module.entry);
}

TEST(MergeCollectiveSumsTest, MergesAChain) {
  EXPECT_EQ(After("c = all-reduce(x), replica_groups={}, to_apply=sum  s = add(a, b)  t = add(s, c)"),
            "all-reduce(add(add(p0, p1), p0)){add(p0, p1)}");
}

TEST(MergeCollectiveSumsTest, KeepsASumThatHasAnotherUse) {
  EXPECT_EQ(
      After("s = add(a, b)  t = multiply(s, a)"),
      "multiply(add(all-reduce(p0){add(p0, p1)}, all-reduce(p1){add(p0, p1)}), all-reduce(p0){add(p0, p1)})");
}

}  // namespace
}  // namespace kiln
