#include "xla/passes/fold_transposes.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

std::string Folded(std::string_view lines) {
  return FormulaAfter(FoldTransposes, absl::StrCat(R"(main {
    a = s32[2,3] parameter(0)  b = s32[2,4] parameter(1)  c = s32[2,3,4] parameter(2)
    d = s32[3,4] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    )",
                                                   lines, "\n}"));
}

TEST(FoldTransposesTest, FoldsAnOperandWhoseFreeDimensionsStayInOrder) {
  EXPECT_EQ(Folded("t = transpose(c), dimensions={1,2,0}  r = s32[3,4,3] dot(t, a), "
                   "lhs_contracting_dims={2}, rhs_contracting_dims={0}"),
            "dot(p2, p0)");
  EXPECT_EQ(Folded("t = transpose(c), dimensions={2,1,0}  r = s32[4,3,3] dot(t, a), "
                   "lhs_contracting_dims={2}, rhs_contracting_dims={0}"),
            "dot(transpose(p2), p0)");
}

TEST(FoldTransposesTest, SwapsTheOperandsOfAProductThatIsOnlyUsedTransposed) {
  EXPECT_EQ(Folded("t = transpose(d), dimensions={1,0}"), "dot(p1, p0)");
  EXPECT_EQ(Folded("t = transpose(d), dimensions={1,0}  r = tuple(t, d)"),
            "transpose(dot(p0, p1)), dot(p0, p1)");
}

}  // namespace
}  // namespace kiln
