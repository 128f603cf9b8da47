#include "xla/passes/inline_lapack.h"

#include <cmath>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/passes/expand_triangular.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

using enum ElementType;

// Calls `routine` on a batch of copies of a matrix.
Module Call(std::string_view routine, std::string_view sizes, std::string_view other_results, int batch = 64,
            std::string_view layout = "{1,2,0}") {
  const std::string batched = absl::StrCat("f32[", batch, ",", sizes, "]");
  return ParseOrDie(absl::StrCat("main { x = f32[", sizes, "] parameter(0)  copies = ", batched,
                                 " broadcast(x), dimensions={1,2}  y = (", batched, layout, ", ",
                                 other_results, ") custom-call(copies), custom_call_target=\"lapack_s",
                                 routine, "_ffi\", operand_layout_constraints={", batched, layout,
                                 "}, api_version=API_VERSION_TYPED_FFI, backend_config={uplo = 76 : ui8} }"));
}

// The results for the first of the batch, one after another.
std::vector<double> FirstResults(Module module, const Literal& matrix) {
  EXPECT_TRUE(*InlineLapack(module));
  std::vector<double> elements;
  for (const Literal& result : ExpandAndEvaluate(ExpandTriangular, module, {matrix})) {
    for (int64_t i = 0; i < result.shape().element_count() / 64; ++i) elements.push_back(result.GetDouble(i));
  }
  return elements;
}

TEST(InlineLapackTest, PotrfKeepsTheOtherTriangleAndReportsTheFirstBadPivot) {
  auto potrf = [](std::initializer_list<double> elements) {
    return FirstResults(Call("potrf", "2,2", "s32[64]"), ArrayOf({kF32, {2, 2}}, elements));
  };
  EXPECT_EQ(potrf({4, 99, 6, 25}), (std::vector<double>{2, 99, 3, 4, 0}));
  EXPECT_EQ(potrf({4, 6, 6, 9}).back(), 2);
  EXPECT_EQ(potrf({-1, 0, 0, -1}).back(), 1);
  EXPECT_EQ(potrf({1, 0, NAN, 1}).back(), 2);
}

TEST(InlineLapackTest, GetrfPivotsOnTheFirstLargestElement) {
  auto getrf = [](std::initializer_list<double> elements) {
    return FirstResults(Call("getrf", "3,2", "s32[64,2], s32[64]"), ArrayOf({kF32, {3, 2}}, elements));
  };
  // The factors, the pivots' rows counted from one, and the first zero pivot.
  EXPECT_EQ(getrf({1, 1, -4, 4, 4, 4}), (std::vector<double>{-4, 4, -1, 8, -0.25, 0.25, 2, 3, 0}));
  EXPECT_EQ(getrf({0, 1, 0, 2, 0, 4}), (std::vector<double>{0, 1, 0, 4, 0, 0.5, 1, 3, 1}));
  const std::vector<double> with_nan = getrf({1, 1, 2, NAN, 0, 1});
  EXPECT_EQ(with_nan[6], 2);
  EXPECT_EQ(with_nan[7], 2);
}

TEST(InlineLapackTest, LargeRareOrUnusualCallsStay) {
  for (Module module : {Call("potrf", "9,9", "s32[64]"), Call("potrf", "2,2", "s32[1]", /*batch=*/1),
                        Call("potrf", "2,3", "s32[64]"), Call("potrf", "2,2", "s64[64]"),
                        Call("potrf", "2,2", "s32[64]", 64, "{0,1,2}"), Call("geqrf", "2,2", "f32[64,2]")}) {
    EXPECT_FALSE(*InlineLapack(module)) << ToText(module);
  }
}

}  // namespace
}  // namespace kiln
