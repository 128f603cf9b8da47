#include "xla/passes/expand_bitcasts.h"

#include "gtest/gtest.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

using enum ElementType;

Literal Bitcast(const Literal& operand, const Shape& result) {
  Module module = ModuleOf([&](Builder& builder) {
    return builder.Add({Opcode::kBitcastConvert, {result}, {builder.Constant(operand)}})->results();
  });
  const Literal value = ExpandAndEvaluate(ExpandBitcasts, module)[0];
  for (const Instruction* bitcast : InstructionsOf(module, Opcode::kBitcastConvert)) {
    EXPECT_EQ(BitWidth(bitcast->shape().type), BitWidth(bitcast->operands[0].type()));
  }
  return value;
}

TEST(ExpandBitcastsTest, BytesStayAsTheyAre) {
  const Literal wide = ArrayOf({kF64, {2}}, {-0.1, 1e100});
  for (const Shape& shape : {Shape{kS8, {2, 8}}, Shape{kBF16, {2, 4}}, Shape{kS32, {2, 2}}}) {
    const Literal other(shape, wide.bytes());
    EXPECT_EQ(Bitcast(wide, shape), other) << shape.ToString();
    EXPECT_EQ(Bitcast(other, wide.shape()), wide) << shape.ToString();
  }
}

TEST(ExpandBitcastsTest, TheLowNibbleComesFirst) {
  const Literal bytes = ArrayOf({kU8, {2}}, {0x1F, 0x82}), nibbles = ArrayOf({kS4, {2, 2}}, {-1, 1, 2, -8});
  EXPECT_EQ(Bitcast(bytes, nibbles.shape()), nibbles);
  EXPECT_EQ(Bitcast(nibbles, bytes.shape()), bytes);
}

}  // namespace
}  // namespace kiln
