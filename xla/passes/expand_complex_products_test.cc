#include "xla/passes/expand_complex_products.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

void ExpectRealProducts(const std::string& body, Opcode opcode, int count) {
  Module module = ParseOrDie(absl::StrCat("main {", body, "}"));
  EXPECT_TRUE(KeepsResults(ExpandComplexProducts, module)) << body;
  EXPECT_EQ(InstructionsOf(module, opcode).size(), count) << body;
  EXPECT_FALSE(*ExpandComplexProducts(module)) << body;
}

TEST(ExpandComplexProductsTest, DotsNeedAProductForEachPairOfParts) {
  for (const auto& [lhs, rhs, count] :
       {std::tuple{"c64", "c64", 4}, {"f32", "c64", 2}, {"c128", "s8", 2}, {"f32", "f32", 1}}) {
    ExpectRealProducts(
        absl::StrCat("a = ", lhs, "[2,3] parameter(0)  b = ", rhs, "[3,4] parameter(1) ",
                     "c = c128[2,4] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}"),
        Opcode::kDot, count);
  }
}

TEST(ExpandComplexProductsTest, Convolution) {
  ExpectRealProducts(
      "a = c64[1,5,2] parameter(0)  b = c64[3,2,4] parameter(1) "
      "c = convolution(a, b), window={size=3 pad=1_1}, dim_labels=b0f_0io->b0f",
      Opcode::kConvolution, 4);
}

}  // namespace
}  // namespace kiln
