#include "xla/passes/recognize_scans.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

Module WindowedSum(std::string_view window) {
  return ParseOrDie(absl::StrCat(R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    main { x = f32[3,4] parameter(0)  zero = f32[] constant(0)
           y = reduce-window(x, zero), to_apply=sum, window={)",
                                 window, "} }"));
}

TEST(RecognizeScansTest, WindowsThatReachAnEndBecomeScans) {
  for (const auto window :
       {"size=1x4 pad=0_0x3_0", "size=1x4 pad=0_0x0_3", "size=3x1 pad=2_0x0_0", "size=5x1 pad=0_4x0_0"}) {
    Module module = WindowedSum(window);
    EXPECT_TRUE(KeepsResults(RecognizeScans, module)) << window;
    EXPECT_EQ(module.entry->results[0]->opcode, Opcode::kScan) << window;
  }
}

TEST(RecognizeScansTest, OtherWindowsStay) {
  for (const auto window :
       {"size=1x3 pad=0_0x2_0", "size=1x4 pad=0_0x3_3", "size=3x4 pad=2_0x3_0", "size=1x1",
        "size=1x4 stride=2x1 pad=0_0x3_0", "size=1x4 pad=0_0x3_0 lhs_dilate=1x2"}) {
    Module module = WindowedSum(window);
    EXPECT_FALSE(*RecognizeScans(module)) << window;
  }
}

TEST(RecognizeScansTest, KeepsTheOrderOfOperandsThatDoNotCommute) {
  for (const auto padding : {"5_0", "0_5"}) {
    Module module = ParseOrDie(absl::StrCat(R"(
      first { a = s32[] parameter(0)  b = s32[] parameter(1)  zero = s32[] constant(0)
              unset = compare(a, zero), direction=EQ  c = select(unset, b, a) }
      main { x = s32[6] constant({0, 1, 0, 2, 3, 0})  zero = s32[] constant(0)
             y = reduce-window(x, zero), to_apply=first, window={size=6 pad=)",
                                            padding, "} }"));
    EXPECT_TRUE(KeepsResults(RecognizeScans, module)) << padding;
    EXPECT_EQ(module.entry->results[0]->opcode, Opcode::kScan) << padding;
  }
}

TEST(RecognizeScansTest, AnInitialValueThatMattersStaysFirst) {
  Module module = ParseOrDie(R"(
    first { a = s32[] parameter(0)  b = s32[] parameter(1)  zero = s32[] constant(0)
            unset = compare(a, zero), direction=EQ  c = select(unset, b, a) }
    main { x = s32[3] constant({5, 0, 4})  seven = s32[] constant(7)
           y = reduce-window(x, seven), to_apply=first, window={size=3 pad=0_2} })");
  EXPECT_FALSE(*RecognizeScans(module));
}

}  // namespace
}  // namespace kiln
