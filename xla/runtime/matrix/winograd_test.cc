#include "xla/runtime/matrix/winograd.h"

#include <cmath>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/aligned_allocator.h"
#include "hwy/targets.h"

namespace kiln::winograd {
namespace {

std::vector<float> Random(int64_t count) {
  std::minstd_rand random(count);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

double DirectSum(const Problem& problem, const float* in, const float* weights, int64_t position) {
  const int64_t pixel = position / problem.outputs, image = pixel / problem.out_width / problem.out_height;
  double sum = 0;
  for (int tap = 0; tap < 9; ++tap) {
    const int64_t row = pixel / problem.out_width % problem.out_height + tap / 3 - problem.top;
    const int64_t column = pixel % problem.out_width + tap % 3 - problem.left;
    if (row < 0 || row >= problem.height || column < 0 || column >= problem.width) continue;
    const float* const features =
        in + ((image * problem.height + row) * problem.width + column) * problem.inputs;
    for (int64_t i = 0; i < problem.inputs; ++i) {
      sum += features[i] * weights[(tap * problem.inputs + i) * problem.outputs + position % problem.outputs];
    }
  }
  return sum;
}

TEST(WinogradTest, BothTilesOnEveryTargetWithRaggedEdgesAndOutliers) {
  Problem problem{.batch = 2,
                  .height = 9,
                  .width = 14,
                  .inputs = 16,
                  .out_height = 10,
                  .out_width = 13,
                  .outputs = 80,
                  .top = 2,
                  .left = 1};
  std::vector<float> in = Random(2 * 9 * 14 * 16), weights = Random(9 * 16 * 80), expected(2 * 10 * 13 * 80);
  in[1000] = INFINITY;
  constexpr float kOutlier = 1e20;
  in[3000] = kOutlier;  // It must cost no digits where it has no share.
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = DirectSum(problem, in.data(), weights.data(), i);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int64_t tile : {2, 4}) {
      problem.tile = tile;
      const auto transformed = hwy::AllocateAligned<float>(problem.points() * 16 * 80);
      TransformWeights(problem, weights.data(), transformed.get());
      std::vector<float> out(expected.size());
      void* const buffers[] = {in.data(), transformed.get(), weights.data(), out.data()};
      ASSERT_TRUE(kiln_winograd(&problem, buffers));
      for (size_t i = 0; i < out.size(); ++i) {
        const bool sees_outlier = std::abs(expected[i]) > 1e6;
        ASSERT_TRUE(out[i] == expected[i] ||
                    std::abs(out[i] - expected[i]) < (sees_outlier ? 1e-6 * kOutlier : 5e-5))
            << hwy::TargetName(target) << ", tile " << tile << ": " << out[i] << " at " << i;
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace kiln::winograd
