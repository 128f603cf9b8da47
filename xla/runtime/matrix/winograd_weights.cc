#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "xla/base/arithmetic.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/matrix/winograd.h"
#include "xla/runtime/matrix/winograd_points.h"

namespace kiln::winograd {
namespace {

// For each point, what the three taps are multiplied by: its powers, over its distances to the other points.
std::vector<std::array<double, 3>> TapFactors(int64_t tile) {
  const std::vector<double> points =
      tile == 2 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, kNear, -kNear, kFar, -kFar};
  std::vector<std::array<double, 3>> factors;
  for (const double point : points) {
    double distances = 1;
    for (const double other : points) distances *= other == point ? 1 : point - other;
    factors.push_back({1 / distances, point / distances, point * point / distances});
  }
  factors.push_back({0, 0, 1});
  return factors;
}

}  // namespace

int64_t Problem::tile_count() const {
  return batch * CeilDivide(out_height, tile) * CeilDivide(out_width, tile);
}

bool Problem::IsValid() const {
  return (tile == 2 || tile == 4) &&
         std::min({batch, height, width, inputs, out_height, out_width, outputs}) > 0 &&
         inputs % kFeatureMultiple == 0 && outputs % kFeatureMultiple == 0 &&
         std::max({top, left, inputs, outputs}) <= 1 << 20 && std::min(top, left) >= 0;
}

void TransformWeights(const Problem& problem, const float* weights, float* transformed) {
  const std::vector<std::array<double, 3>> factors = TapFactors(problem.tile);
  const int64_t inputs = problem.inputs, outputs = problem.outputs, tap_stride = inputs * outputs;
  ParallelFor(CeilDivide(outputs, kPanelOutputs) * inputs, [&](int64_t task) {
    const int64_t first = task / inputs * kPanelOutputs, input = task % inputs;
    const int64_t width = std::min(kPanelOutputs, outputs - first);
    const float* const from = weights + input * outputs + first;
    float* to = transformed + first * problem.points() * inputs + input * width;
    for (const std::array<double, 3>& down : factors) {
      double row[3][kPanelOutputs];
      for (int tap = 0; tap < 3; ++tap) {
        const float* const column = from + tap * tap_stride;
        for (int64_t i = 0; i < width; ++i) {
          row[tap][i] = down[0] * column[i] + down[1] * column[3 * tap_stride + i] +
                        down[2] * column[6 * tap_stride + i];
        }
      }
      for (const std::array<double, 3>& across : factors) {
        for (int64_t i = 0; i < width; ++i) {
          to[i] = static_cast<float>(across[0] * row[0][i] + across[1] * row[1][i] + across[2] * row[2][i]);
        }
        to += inputs * width;
      }
    }
  });
}

}  // namespace kiln::winograd
