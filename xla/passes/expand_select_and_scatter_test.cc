#include "xla/passes/expand_select_and_scatter.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

Module Unpool(std::string_view source, std::string_view window, std::string_view direction = "GE",
              std::string_view combine = "c = add(a, b)") {
  return ParseOrDie(absl::StrCat(
      "pick { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=", direction,
      " }\ncombine { a = f32[] parameter(0)  b = f32[] parameter(1) ", combine,
      " }\nmain { x = f32[7,8] parameter(0)  source = ", source,
      " parameter(1)  initial = f32[] constant(3)\n"
      "y = select-and-scatter(x, source, initial), select=pick, scatter=combine, window={",
      window, "} }"));
}

TEST(ExpandSelectAndScatterTest, FewOverlapsNeedNoScatter) {
  for (const auto& [source, window] : {std::pair{"f32[3,4]", "size=2x2 stride=2x2"},
                                       {"f32[4,4]", "size=3x3 stride=2x2 pad=1_1x1_0"},
                                       {"f32[3,2]", "size=1x2 stride=3x4"},
                                       {"f32[5,6]", "size=3x3"},
                                       {"f32[6,3]", "size=2x2 stride=2x2 pad=3_2x-1_-1"}}) {
    for (const auto direction : {"GE", "GT", "LE"}) {  // The arguments have many ties.
      Module module = Unpool(source, window, direction);
      EXPECT_TRUE(KeepsResults(ExpandSelectAndScatter, module)) << window << direction;
      EXPECT_TRUE(InstructionsOf(module, Opcode::kSelectAndScatter).empty());
      EXPECT_TRUE(InstructionsOf(module, Opcode::kScatter).empty());
    }
  }
}

TEST(ExpandSelectAndScatterTest, CombinesWithAComparison) {
  Module module = ParseOrDie(R"(
    pick { a = pred[] parameter(0)  b = pred[] parameter(1)  c = compare(a, b), direction=GE }
    differ { a = pred[] parameter(0)  b = pred[] parameter(1)  c = compare(a, b), direction=NE }
    main { x = pred[8] parameter(0)  source = pred[6] parameter(1)  initial = pred[] constant(true)
           y = select-and-scatter(x, source, initial), select=pick, scatter=differ, window={size=3} })");
  EXPECT_TRUE(KeepsResults(ExpandSelectAndScatter, module));
}

TEST(ExpandSelectAndScatterTest, ManyOverlapsLongStridesOrACombinerOfArraysUseAScatter) {
  for (Module module : {Unpool("f32[9,5]", "size=4x4 pad=5_0x0_0"),
                        Unpool("f32[1,1]", "size=2x2 stride=1099511627776x1099511627776"),
                        Unpool("f32[3,4]", "size=2x2 stride=2x2", "GE",
                               "c = f32[1] reshape(b)  d = f32[] reshape(c)  e = add(a, d)")}) {
    EXPECT_TRUE(KeepsResults(ExpandSelectAndScatter, module));
    EXPECT_EQ(InstructionsOf(module, Opcode::kScatter).size(), 1);
  }
}

}  // namespace
}  // namespace kiln
