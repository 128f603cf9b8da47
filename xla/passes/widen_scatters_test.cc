#include "xla/passes/widen_scatters.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/testing.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

// Adds ones to an array of 256, to which a bf16 cannot add one. Indices are from -4 to 4. Returns the size of
// the array that is summed in f32.
int64_t SummedElements(std::string_view target, std::string_view indices, std::string_view updates,
                       std::string_view indexing) {
  const std::string text = absl::StrCat(
      "sum { a = T[] parameter(0)  b = T[] parameter(1)  c = add(a, b) }"
      "main { large = T[] constant(256)  one = T[] constant(1)  i = ",
      indices, " parameter(0)  x = T", target, " broadcast(large), dimensions={}  u = T", updates,
      " broadcast(one), dimensions={}  y = scatter(x, i, u), to_apply=sum, ", indexing, "  z = bf16", target,
      " convert(y) }");
  const Module wide = ParseOrDie(absl::StrReplaceAll(text, {{"T", "f32"}}));
  Module narrow = ParseOrDie(absl::StrReplaceAll(text, {{"T", "bf16"}}));
  const Literal argument = SmallNumbers(wide.entry->parameters[0]->shape());
  EXPECT_TRUE(ExpandAndEvaluate(WidenScatters, narrow, {argument}) == *Evaluate(*wide.entry, {argument}));
  return InstructionsOf(narrow, Opcode::kScatter)[0]->shape().element_count();
}

TEST(WidenScattersTest, ConvertsOnlyTheWindowsOfALargeArray) {
  EXPECT_EQ(SummedElements("[9000,8]", "s32[30]", "[30,8]",
                           "update_window_dims={1}, inserted_window_dims={0}, "
                           "scatter_dims_to_operand_dims={0}, index_vector_dim=1"),
            30 * 8);
  // Rows of three, in which a start of 4 is out of bounds and must not be taken for the next row's.
  EXPECT_EQ(SummedElements("[8000,4,3]", "s8[5,2,12]", "[5,4,12]",
                           "update_window_dims={1}, inserted_window_dims={0,2}, "
                           "scatter_dims_to_operand_dims={0,2}, index_vector_dim=1"),
            60 * 4);
  EXPECT_EQ(
      SummedElements("[40000,2]", "u64[25,2]", "[25,2]",
                     "update_window_dims={}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                     "input_batching_dims={1}, scatter_indices_batching_dims={1}, index_vector_dim=2"),
      50);
}

TEST(WidenScattersTest, ConvertsAllOfASmallArrayOrOneWhoseWindowsOverlap) {
  EXPECT_EQ(SummedElements("[10,8]", "s32[30]", "[30,8]",
                           "update_window_dims={1}, inserted_window_dims={0}, "
                           "scatter_dims_to_operand_dims={0}, index_vector_dim=1"),
            80);
  EXPECT_EQ(SummedElements("[80000]", "s32[30]", "[30,2]",
                           "update_window_dims={1}, inserted_window_dims={}, "
                           "scatter_dims_to_operand_dims={0}, index_vector_dim=1"),
            80000);
}

}  // namespace
}  // namespace kiln
