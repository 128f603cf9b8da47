#include "xla/passes/privatize_scatters.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

using testing::StartsWith;

std::string Privatized(std::string_view combiner, int updates) {
  return FormulaAfter(PrivatizeScatters,
                      absl::StrCat(R"(
    combine { a = s32[] parameter(0)  b = s32[] parameter(1)  c = )",
                                   combiner, R"((a, b) }
    main {
      bins = s32[7] parameter(0)  where = s32[)",
                                   updates, ",1] parameter(1)  what = s32[", updates, R"(] parameter(2)
      r = s32[7] scatter(bins, where, what), update_window_dims={}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=combine
    })"));
}

TEST(PrivatizeScattersTest, SumsAndExtremesBecomePartialResults) {
  EXPECT_THAT(Privatized("add", 32768), StartsWith("add(p0, reduce(scatter("));
  EXPECT_THAT(Privatized("maximum", 32768), StartsWith("reduce(scatter(broadcast(p0)"));
}

TEST(PrivatizeScattersTest, LeavesSmallScattersAndOtherCombiners) {
  EXPECT_THAT(Privatized("add", 1000), StartsWith("scatter(p0, p1, p2)"));
  EXPECT_THAT(Privatized("subtract", 32768), StartsWith("scatter(p0, p1, p2)"));
}

}  // namespace
}  // namespace kiln
