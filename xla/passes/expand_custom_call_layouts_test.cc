#include "xla/passes/expand_custom_call_layouts.h"

#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

TEST(ExpandCustomCallLayoutsTest, BytesAreInTheOrderAskedFor) {
  Module module = ParseOrDie(R"(main {
    x = f32[2,3,4] parameter(0)
    y = f32[5,6,7]{0,2,1} custom-call(x), custom_call_target="t", operand_layout_constraints={f32[2,3,4]{1,2,0}}
  })");
  EXPECT_TRUE(*ExpandCustomCallLayouts(module));
  EXPECT_EQ(ToText(module), Canonical(R"(main {
    x = f32[2,3,4] parameter(0)
    stored = f32[2,4,3] transpose(x), dimensions={0,2,1}
    operand = f32[2,3,4] reshape(stored)
    call = f32[5,6,7] custom-call(operand), custom_call_target="t"
    result = f32[6,7,5] reshape(call)
    y = f32[5,6,7] transpose(result), dimensions={2,0,1}
  })"));
  EXPECT_FALSE(*ExpandCustomCallLayouts(module));
}

}  // namespace
}  // namespace kiln
