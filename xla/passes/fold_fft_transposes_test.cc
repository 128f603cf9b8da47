#include "xla/passes/fold_fft_transposes.h"

#include <string_view>

#include "absl/log/check.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/passes/eliminate_dead_code.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

absl::StatusOr<bool> FoldAndClean(Module& module) {
  CHECK_OK(FoldFftTransposes(module));
  return EliminateDeadCode(module);
}

void ExpectFolds(std::string_view before, std::string_view after) {
  Module module = ParseOrDie(before);
  EXPECT_TRUE(KeepsResults(FoldAndClean, module));
  EXPECT_EQ(ToText(module), Canonical(after));
}

TEST(FoldFftTransposesTest, SeesThroughCroppingAndPadding) {
  ExpectFolds(R"(main {
    x = f32[2,5,3] parameter(0)
    zero = f32[] constant(0)
    moved = transpose(x), dimensions={2,0,1}
    cropped = slice(moved), slice={[0:3], [0:2], [1:5]}
    padded = pad(cropped, zero), padding=0_0x0_1x0_4
    y = fft(padded), fft_type=RFFT, fft_length={3,8}
    back = transpose(y), dimensions={1,2,0}
  })",
              R"(main {
    x = f32[2,5,3] parameter(0)
    zero = f32[] constant(0)
    cropped = slice(x), slice={[0:2], [1:5], [0:3]}
    padded = pad(cropped, zero), padding=0_1x0_4x0_0
    y = fft(padded), fft_type=RFFT, fft_length={3,8}, dimensions={0,1}
  })");
}

TEST(FoldFftTransposesTest, SeesThroughConversionAndScaling) {
  ExpectFolds(R"(main {
    x = f32[4,2,3] parameter(0)
    weights = c64[4] parameter(1)
    moved = transpose(x), dimensions={1,2,0}
    complex = c64[2,3,4] convert(moved)
    y = fft(complex), fft_type=IFFT, fft_length={4}
    factors = c64[2,3,4] broadcast(weights), dimensions={2}
    scaled = multiply(y, factors)
    back = transpose(scaled), dimensions={2,0,1}
  })",
              R"(main {
    x = f32[4,2,3] parameter(0)
    weights = c64[4] parameter(1)
    complex = c64[4,2,3] convert(x)
    y = fft(complex), fft_type=IFFT, fft_length={4}, dimensions={0}
    factors = c64[4,2,3] broadcast(weights), dimensions={0}
    scaled = multiply(y, factors)
  })");
}

TEST(FoldFftTransposesTest, MovesALoneTransposeToTheResult) {
  ExpectFolds(R"(main {
    x = c64[3,4] parameter(0)
    moved = transpose(x), dimensions={1,0}
    y = fft(moved), fft_type=IRFFT, fft_length={4,5}
  })",
              R"(main {
    x = c64[3,4] parameter(0)
    y = fft(x), fft_type=IRFFT, fft_length={4,5}, dimensions={1,0}
    moved = transpose(y), dimensions={1,0}
  })");
}

TEST(FoldFftTransposesTest, LeavesOperandsThatAreOnlyPartlyTransposed) {
  constexpr std::string_view kText = R"(main {
    x = c64[4,4] parameter(0)
    moved = transpose(x), dimensions={1,0}
    sum = add(moved, x)
    y = fft(sum), fft_type=FFT, fft_length={4}
  })";
  ExpectFolds(kText, kText);
}

}  // namespace
}  // namespace kiln
