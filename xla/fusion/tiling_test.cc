#include "xla/fusion/tiling.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/fusion/testing/lowered.h"
#include "xla/fusion/tile_fusion.h"

namespace kiln {
namespace {

using testing::HasSubstr;

TEST(TilingTest, ALoopOwnsADigitUnlessSomethingElseCanChangeIt) {
  NodeGraph graph;
  const Index row = graph.Variable(0, 8), column = graph.Variable(1, 10);
  EXPECT_TRUE(OwnsDigit(row * 10 + column, /*variable=*/0, /*stride=*/10, /*extent=*/8));
  EXPECT_TRUE(OwnsDigit(row * 10 + 9 - column, 0, 10, 8));
  EXPECT_FALSE(OwnsDigit(row * 10 + column + 1, 0, 10, 8));  // The last column carries into the next row.
  EXPECT_TRUE(OwnsDigit((row + 1) * 10 + column, 1, 1, 10));
  EXPECT_FALSE(OwnsDigit(row + column * 8, 0, 10, 8));
}

const Machine kMachine = {.threads = 2, .rate = [](const Stage&) { return StageRate(); }};

// Cuts the first axis into tiles of 8, and expects every merge to pay.
Tiling InEights(const Program&, const Machine&, absl::Span<const StageProfile* const>,
                absl::Span<const TileAxis> axes, absl::Span<const ArrayId>) {
  Tiling tiling{.cycles = axes.empty() ? 1e9 : 1e6};
  for (const TileAxis& axis : axes) tiling.sizes.push_back(axis.extent);
  if (!axes.empty()) tiling.sizes[0] = std::min<int64_t>(axes[0].extent, 8);
  return tiling;
}

Lowered Tiled(std::string_view computations) {
  Lowered lowered(computations);
  FuseTiles(lowered.program, kMachine, {}, InEights);
  return lowered;
}

TEST(TilingTest, StagesThatAgreeOnAnAxisShareAKernelAndTheirArrayShrinks) {
  EXPECT_THAT(Tiled(R"(ENTRY main {
      x = f32[20,100] parameter(0)
      lowest = f32[] constant(-inf)
      peak = reduce(x, lowest), dimensions={1}, to_apply=max
      peaks = f32[20,100] broadcast(peak), dimensions={0}
      y = subtract(x, peaks) })")
                  .Text(),
              HasSubstr(R"(
kernel t0 < 3 {
  reduce i0 < 8 (4 in the last t0), i1 < 100 combined {
    %0 = f32 maximum $0, $1
    combine by %0 from f32(-inf)
    %1 = a0[100*i0 + i1 + 800*t0]
    a1[i0] = %1
  }
  map i0 < 8 (4 in the last t0), i1 < 100 {
    %0 = a0[100*i0 + i1 + 800*t0]
    %1 = a1[i0]
)"));
}

Lowered TiledSumAndMagnitudes(int size) {
  return Tiled(absl::StrCat("ENTRY main { x = f32[", size, R"(] parameter(0)
      zero = f32[] constant(0)
      total = reduce(x, zero), dimensions={0}, to_apply=add
      y = abs(x)
      both = tuple(total, y) })"));
}

TEST(TilingTest, CuttingACombinedLoopLeavesPartialResults) {
  const Lowered lowered = TiledSumAndMagnitudes(40);
  EXPECT_THAT(lowered.Text(), HasSubstr(R"(
    %1 = a0[i0 + 8*t0]
    a1[t0] = %1
)"));
  EXPECT_THAT(lowered.Text(), HasSubstr("reduce i0 < 5 combined"));
}

TEST(TilingTest, RoundsOfPartialResultsComeToAnEnd) {
  Lowered lowered(R"(ENTRY main {
      x = f32[8] parameter(0)
      zero = f32[] constant(0)
      total = reduce(x, zero), dimensions={0}, to_apply=add })");
  const TilingChooser in_ones = [](const Program&, const Machine&, auto, auto axes, auto) {
    return Tiling{Dimensions(axes.size(), 1)};
  };
  FuseTiles(lowered.program, kMachine, {}, in_ones);
  EXPECT_EQ(lowered.program.steps.size(), 5);  // Tiles of 1, three rounds in pairs, and the last copy.
}

TEST(TilingTest, WritesStaySortedWhenPartialResultsReplaceOne) {
  const Lowered lowered = TiledSumAndMagnitudes(65536);
  const Step& kernel = lowered.program.steps[0];
  EXPECT_EQ(kernel.writes.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(kernel.writes));
}

}  // namespace
}  // namespace kiln
