// 3x3 convolutions of f32 with constant weights, by Winograd's minimal filtering. A tile of 2x2 or 4x4
// outputs comes from 4x4 or 6x6 inputs. Both are transformed so that each point of the square needs one
// matrix product over the features, which takes 4/9 or 1/4 of the multiplications.
#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::winograd {

inline constexpr std::string_view kTarget = "kiln_winograd";
inline constexpr int64_t kFeatureMultiple = 16;

// Images are [batch][row][column][feature]. The stride is 1, and what lies outside the input is zero.
struct Problem {
  int64_t batch, height, width, inputs;
  int64_t out_height, out_width, outputs;
  int64_t top, left;  // The padding.
  int64_t tile;       // Its side, in outputs: 2 or 4.

  int64_t points() const { return (tile + 2) * (tile + 2); }
  int64_t tile_count() const;
  bool IsValid() const;
};

// From weights [3][3][input][output] to points() * inputs * outputs numbers, in the order of their use.
void TransformWeights(const Problem& problem, const float* weights, float* transformed);

// For each thread.
int64_t MostScratch(const Problem& problem);

// The buffers are the input, the transformed weights, the weights and the output. A tile in which an infinity
// or NaN appears is computed directly, and so is one whose inputs differ greatly in size. False if memory ran
// out.
extern "C" bool kiln_winograd(const void* problem, void* const* buffers);

}  // namespace kiln::winograd
