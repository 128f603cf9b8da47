#include "xla/passes/canonicalize_convolutions.h"

#include <string>

#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/expansion_testing.h"
#include "xla/testing/random.h"

namespace kiln {
namespace {

Value RandomConvolution(Builder& builder, Random& random) {
  const int64_t rank = random.Between(2, 4), groups = random.Between(1, 2);
  Convolution convolution{.input_layout = random.Permutation(rank),
                          .kernel_layout = random.Permutation(rank),
                          .output_layout = random.Permutation(rank)};
  (random.OneIn(2) ? convolution.feature_groups : convolution.batch_groups) = groups;
  const int64_t inputs = random.Between(1, 2);
  Dimensions input = {random.Between(1, 2) * convolution.batch_groups, inputs * convolution.feature_groups};
  Dimensions kernel = {random.Between(1, 2) * groups, inputs};
  for (int64_t i = 2; i < rank; ++i) {
    input.push_back(random.Between(2, 5));
    kernel.push_back(random.Between(1, 4));
    convolution.window.dimensions.push_back({.size = kernel.back(),
                                             .stride = random.Between(1, 3),
                                             .padding_low = random.Between(-1, 5),
                                             .padding_high = random.Between(-1, 5),
                                             .base_dilation = random.Between(1, 4),
                                             .window_dilation = random.Between(1, 3),
                                             .reversed = random.OneIn(2)});
  }
  const Values operands = {
      builder.Parameter({ElementType::kF32, Pick(input, InversePermutation(convolution.input_layout))}),
      builder.Parameter({ElementType::kF32, Pick(kernel, InversePermutation(convolution.kernel_layout))})};
  return builder.Infer(Opcode::kConvolution, operands, convolution)->result();
}

TEST(CanonicalizeConvolutionsTest, AnyConvolutionKeepsItsResultWithoutDilationOrReversal) {
  Random random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    Module module = ModuleOf([&](Builder& builder) { return Values{RandomConvolution(builder, random)}; });
    const std::string text = ToText(module);
    ASSERT_TRUE(KeepsResults(CanonicalizeConvolutions, module)) << text;
    for (const Instruction* convolution : InstructionsOf(module, Opcode::kConvolution)) {
      for (const WindowDimension& window : convolution->get<Convolution>().window.dimensions) {
        ASSERT_TRUE(window.base_dilation == 1 && !window.reversed) << text;
      }
    }
  }
}

TEST(CanonicalizeConvolutionsTest, APointwiseConvolutionIsOneDot) {
  Module module = ParseOrDie(R"(main {
    x = f32[2,3,5,6] parameter(0)  w = f32[4,3,1,1] parameter(1)
    y = convolution(x, w), window={size=1x1 stride=2x1 pad=0_0x-1_0}, dim_labels=bf01_oi01->bf01
  })");
  EXPECT_TRUE(KeepsResults(CanonicalizeConvolutions, module));
  EXPECT_EQ(InstructionsOf(module, Opcode::kDot).size(), 1);
  EXPECT_TRUE(InstructionsOf(module, Opcode::kConvolution).empty());
}

TEST(CanonicalizeConvolutionsTest, PhasesThatReadTheSameInputsShareOneProduct) {
  Module module = ParseOrDie(R"(main {
    x = f32[1,2,2,3] parameter(0)  w = f32[8,8,3,2] parameter(1)
    y = convolution(x, w), window={size=8x8 pad=7_7x7_7 lhs_dilate=8x8}, dim_labels=b01f_01io->b01f
  })");
  EXPECT_TRUE(KeepsResults(CanonicalizeConvolutions, module));
  EXPECT_EQ(InstructionsOf(module, Opcode::kDot).size(), 1);
  EXPECT_TRUE(InstructionsOf(module, Opcode::kConvolution).empty());
}

TEST(CanonicalizeConvolutionsTest, AHugeDilationIsPadding) {
  Module module = ParseOrDie(R"(main {
    x = f32[1,1,2] parameter(0)  w = f32[1,1,3] parameter(1)
    y = convolution(x, w), window={size=3 pad=2_2 lhs_dilate=5000}, dim_labels=bf0_oi0->bf0
  })");
  EXPECT_TRUE(KeepsResults(CanonicalizeConvolutions, module));
  EXPECT_EQ(InstructionsOf(module, Opcode::kPad).size(), 1);
}

}  // namespace
}  // namespace kiln
