#include "xla/hlo/combiners.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"

namespace kiln {
namespace {

std::optional<Opcode> OpcodeOf(std::string_view line) {
  return BinaryOpcodeOf(
      *ParseOrDie(absl::StrCat("f { a = f32[] parameter(0)  b = f32[] parameter(1)  c = ", line, " }"))
           .entry);
}

TEST(CombinersTest, OnlyCommutativeOperationsMaySwapTheirOperands) {
  EXPECT_EQ(OpcodeOf("subtract(a, b)"), Opcode::kSubtract);
  EXPECT_EQ(OpcodeOf("add(b, a)"), Opcode::kAdd);
  EXPECT_EQ(OpcodeOf("subtract(b, a)"), std::nullopt);
  EXPECT_EQ(OpcodeOf("add(a, a)"), std::nullopt);
}

}  // namespace
}  // namespace kiln
