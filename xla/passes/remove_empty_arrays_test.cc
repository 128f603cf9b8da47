#include "xla/passes/remove_empty_arrays.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

std::string Lowered(std::string_view lines) {
  return FormulaAfter(RemoveEmptyArrays, absl::StrCat(R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    more { e = f32[0] parameter(0)  p = pred[] parameter(1)  go = and(p, p) }
    step { e = f32[0] parameter(0)  p = pred[] parameter(1)  n = negate(e)  q = not(p)  t = tuple(n, q) }
    main {
      x = f32[4] parameter(0)  s = f32[] parameter(1)  p = pred[] parameter(2)  i = s32[] parameter(3)
      e = f32[0] parameter(4)  none = s32[3,0] parameter(5)
      )",
                                                      lines, "\n}"));
}

TEST(RemoveEmptyArraysTest, MakesEmptyResultsConstants) {
  EXPECT_EQ(Lowered("r = exponential(e)"), "constant");
  EXPECT_EQ(Lowered("t = tuple(e, p)  r = while(t), condition=more, body=step"),
            "constant, while(p2){and(p0, p0)}{not(p0)}");
}

TEST(RemoveEmptyArraysTest, StopsReadingEmptyOperands) {
  EXPECT_EQ(Lowered("r = concatenate(e, x, e), dimensions={0}"), "p0");
  EXPECT_EQ(Lowered("r = pad(e, s), padding=1_2"), "broadcast(p1)");
  EXPECT_EQ(Lowered("r = reduce(e, s), dimensions={0}, to_apply=sum"), "p1");
  EXPECT_EQ(Lowered("r = dynamic-update-slice(x, e, i)"), "p0");
  EXPECT_EQ(Lowered("r = f32[] dot(e, e), lhs_contracting_dims={0}, rhs_contracting_dims={0}"), "0");
}

TEST(RemoveEmptyArraysTest, FillsEmptyIndexVectors) {
  EXPECT_EQ(Lowered("r = gather(x, none), offset_dims={1}, collapsed_slice_dims={}, start_index_map={}, "
                    "index_vector_dim=1, slice_sizes={2}"),
            "gather(reshape(p0), 0)");
}

}  // namespace
}  // namespace kiln
