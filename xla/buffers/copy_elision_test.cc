#include "xla/buffers/copy_elision.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/fusion/testing/lowered.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using testing::Not;

// The steps of a program that is given x, and may put its first result there.
std::string WithDonatedX(std::string_view instructions) {
  Lowered lowered(absl::StrCat("ENTRY main { x = f32[100] parameter(0)\n", instructions, "}"),
                  ", input_output_alias={ {0}: (0, {}, may-alias) }\n");
  ElideCopies(lowered.program);
  return lowered.Text();
}

TEST(CopyElisionTest, AnElementIsOverwrittenByTheIterationThatReadsIt) {
  EXPECT_EQ(WithDonatedX("y = abs(x)  results = tuple(y)"), R"(
kernel {
  map i0 < 100 {
    %0 = a0[i0]
    %1 = f32 abs %0
    a0[i0] = %1
  }
}
)");
}

TEST(CopyElisionTest, ButNotIfAnotherIterationReadsIt) {
  EXPECT_THAT(WithDonatedX("y = reverse(x), dimensions={0}  results = tuple(y)"),
              testing::EndsWith("a1[i0] = %0\n  }\n}\na0 = copy a1\n"));
}

constexpr std::string_view kUpdate = R"(
    patch = f32[10] parameter(1)
    start = s32[] constant(5)
    y = dynamic-update-slice(x, patch, start)
)";

TEST(CopyElisionTest, ReadersOfTheOldContentsMoveAheadOfAnUpdate) {
  EXPECT_EQ(WithDonatedX(absl::StrCat(kUpdate, "old = slice(x), slice={[0:20]}  results = tuple(y, old)")),
            R"(
kernel {
  map i0 < 20 {
    %0 = a0[i0]
    a1[i0] = %0
  }
}
kernel {
  map i0 < 10 {
    %0 = a2[i0]
    a0[i0 + 5] = %0
  }
}
)");
}

TEST(CopyElisionTest, AReaderOfBothTheOldAndTheNewNeedsACopy) {
  const std::string steps =
      WithDonatedX(absl::StrCat(kUpdate, "change = subtract(y, x)  results = tuple(y, change)"));
  EXPECT_THAT(steps, testing::StartsWith("\na1 = copy a0\n"));
  EXPECT_THAT(steps, Not(HasSubstr("a0[i0 + 5] =")));
}

}  // namespace
}  // namespace kiln
