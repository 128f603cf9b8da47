// A task takes a block of tiles and some panels of outputs. It transforms the block's inputs, and then for
// each panel multiplies and transforms back, all within the second-level cache. How the work is cut changes
// no result.
#include "xla/runtime/matrix/winograd.h"

#include <algorithm>
#include <atomic>

#include "xla/base/arithmetic.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/matrix/product.h"
#include "xla/runtime/matrix/winograd_points.h"
#include "xla/runtime/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/matrix/winograd.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#ifndef KILN_WINOGRAD_TASK
#define KILN_WINOGRAD_TASK
namespace kiln::winograd {
namespace {

constexpr int64_t kMostTiles = 30;  // In a task. It is even, as a task's are.

struct Task {
  const Problem& problem;
  const float *in, *transformed, *weights;
  float* out;
  int64_t first_tile, tiles;
  int64_t first_output, end_output;
};

// From one point's matrix to the next. A cache line more keeps the points in different sets.
int64_t PointStride(int64_t tiles, int64_t features) { return tiles * features + kFeatureMultiple; }

int64_t ScratchSize(const Problem& problem, int64_t tiles) {
  return problem.points() * (PointStride(tiles, problem.inputs) + PointStride(tiles, kPanelOutputs)) *
         sizeof(float);
}

}  // namespace
}  // namespace kiln::winograd
#endif

HWY_BEFORE_NAMESPACE();
namespace kiln::winograd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
using Vector = hn::Vec<hn::ScalableTag<float>>;

constexpr InstructionSet kInstructionSet = HWY_TARGET <= HWY_AVX3   ? InstructionSet::kAvx512
                                           : HWY_TARGET == HWY_AVX2 ? InstructionSet::kAvx2
                                                                    : InstructionSet::kBaseline;

HWY_INLINE Vector Scaled(float factor, Vector x, Vector addend) {
  return hn::MulAdd(hn::Set(kFloats, factor), x, addend);
}

// The transforms along one axis, in place: of a line of inputs, and from products to the line's first
// outputs.
HWY_INLINE void Forward(Vector (&d)[4]) {
  const Vector second = d[1];
  d[0] = d[2] - d[0], d[1] = d[2] + second, d[2] = d[2] - second, d[3] = d[3] - second;
}

HWY_INLINE void Forward(Vector (&d)[6]) {
  constexpr float kNear2 = kNear * kNear, kFar2 = kFar * kFar;
  const Vector near_even = Scaled(-kFar2, d[2], d[4]), near_odd = Scaled(-kFar2, d[1], d[3]);
  const Vector far_even = Scaled(-kNear2, d[2], d[4]), far_odd = Scaled(-kNear2, d[1], d[3]);
  d[0] = Scaled(kNear2 * kFar2, d[0], Scaled(-kNear2 - kFar2, d[2], d[4]));
  d[5] = Scaled(kNear2 * kFar2, d[1], Scaled(-kNear2 - kFar2, d[3], d[5]));
  d[1] = Scaled(kNear, near_odd, near_even), d[2] = Scaled(-kNear, near_odd, near_even);
  d[3] = Scaled(kFar, far_odd, far_even), d[4] = Scaled(-kFar, far_odd, far_even);
}

HWY_INLINE void Backward(Vector (&m)[4]) { m[0] = m[0] + m[1] + m[2], m[1] = m[1] - m[2] + m[3]; }

HWY_INLINE void Backward(Vector (&m)[6]) {
  const Vector near_even = m[1] + m[2], near_odd = m[1] - m[2], far_even = m[3] + m[4], far_odd = m[3] - m[4];
  m[0] = m[0] + near_even + far_even;
  m[1] = Scaled(kNear, near_odd, far_odd * hn::Set(kFloats, kFar));
  m[2] = Scaled(kNear * kNear, near_even, far_even * hn::Set(kFloats, kFar * kFar));
  m[3] = Scaled(kNear * kNear * kNear, near_odd, Scaled(kFar * kFar * kFar, far_odd, m[5]));
}

template <int kSide>
class Tile {
 public:
  static constexpr int kSpan = kSide + 2;

  Tile(const Task& task, int64_t number) : task_(task), problem_(task.problem) {
    const int64_t across = CeilDivide(problem_.out_width, kSide),
                  down = CeilDivide(problem_.out_height, kSide);
    const int64_t image = number / across / down, row = number / across % down * kSide,
                  column = number % across * kSide;
    in_ = task.in + image * problem_.height * problem_.width * problem_.inputs;
    out_ = task.out + ((image * problem_.out_height + row) * problem_.out_width + column) * problem_.outputs;
    top_ = row - problem_.top, left_ = column - problem_.left;
    rows_ = std::min<int64_t>(kSide, problem_.out_height - row);
    columns_ = std::min<int64_t>(kSide, problem_.out_width - column);
  }

  void TransformInputs(float* points, int64_t point_stride) const {
    const bool is_inside = Pixel(0, 0) && Pixel(kSpan - 1, kSpan - 1);
    is_inside ? TransformInputs<true>(points, point_stride) : TransformInputs<false>(points, point_stride);
  }

  // The transforms round relative to the tile's largest input, which may lie outside an output's own window.
  bool IsBalanced() const {
    constexpr float kLargestRatio = 32;
    float sizes[kSpan][kSpan], largest = 0;
    for (int i = 0; i < kSpan; ++i) {
      for (int j = 0; j < kSpan; ++j) {
        const float* const pixel = Pixel(i, j);
        Vector size = hn::Zero(kFloats);
        for (int64_t input = 0; pixel && input < problem_.inputs; input += kLanes) {
          size = hn::Max(size, hn::Abs(hn::LoadU(kFloats, pixel + input)));
        }
        largest = std::max(largest, sizes[i][j] = hn::ReduceMax(kFloats, size));
      }
    }
    const auto sees_large_input = [&](int64_t i, int64_t j) {
      for (int tap = 0; tap < 9; ++tap) {
        if (sizes[i + tap / 3][j + tap % 3] >= largest / kLargestRatio) return true;
      }
      return false;
    };
    for (int64_t i = 0; i < rows_; ++i) {
      for (int64_t j = 0; j < columns_; ++j) {
        if (!sees_large_input(i, j)) return false;
      }
    }
    return true;
  }

  // These two are for one vector of outputs.
  HWY_INLINE void Finish(const float* points, int64_t point_stride, int64_t output) const {
    Vector square[kSide][kSpan];
#pragma unroll
    for (int j = 0; j < kSpan; ++j) {
      Vector line[kSpan];
#pragma unroll
      for (int i = 0; i < kSpan; ++i) line[i] = hn::Load(kFloats, points + (i * kSpan + j) * point_stride);
      Backward(line);
#pragma unroll
      for (int i = 0; i < kSide; ++i) square[i][j] = line[i];
    }
    const int64_t column_stride = problem_.outputs, row_stride = problem_.out_width * column_stride;
    Vector total = hn::Zero(kFloats);
#pragma unroll
    for (int i = 0; i < kSide; ++i) {
      Backward(square[i]);
      Vector row_total = square[i][0];
#pragma unroll
      for (int j = 0; j < kSide; ++j) {
        if (j > 0) row_total = row_total + square[i][j];
        if (i < rows_ && j < columns_) {
          hn::StoreU(square[i][j], kFloats, out_ + i * row_stride + j * column_stride + output);
        }
      }
      total = total + row_total;
    }
    // The transforms turn an infinity into NaN, and spread it over the tile.
    if (HWY_UNLIKELY(!hn::AllTrue(kFloats, hn::IsFinite(total)))) ComputeDirectly(output);
  }

  // A row at a time, so that its sums share their weights and hide each other's latency.
  HWY_NOINLINE void ComputeDirectly(int64_t output) const {
    for (int64_t i = 0; i < rows_; ++i) {
      Vector sums[kSide];
      for (Vector& sum : sums) sum = hn::Zero(kFloats);
      for (int tap = 0; tap < 9; ++tap) {
        const float* pixels[kSide];
        Vector parts[kSide];
        for (int j = 0; j < kSide; ++j) {
          pixels[j] = Pixel(i + tap / 3, j + tap % 3), parts[j] = hn::Zero(kFloats);
        }
        const float* weights = task_.weights + tap * problem_.inputs * problem_.outputs + output;
        for (int64_t input = 0; input < problem_.inputs; ++input, weights += problem_.outputs) {
          const Vector weight = hn::LoadU(kFloats, weights);
          for (int j = 0; j < kSide; ++j) {
            parts[j] = Scaled(pixels[j] ? pixels[j][input] : 0, weight, parts[j]);
          }
        }
        for (int j = 0; j < kSide; ++j) sums[j] = sums[j] + parts[j];
      }
      for (int64_t j = 0; j < columns_; ++j) {
        hn::StoreU(sums[j], kFloats, out_ + (i * problem_.out_width + j) * problem_.outputs + output);
      }
    }
  }

 private:
  // Null in the padding.
  HWY_INLINE const float* Pixel(int64_t i, int64_t j) const {
    const uint64_t row = top_ + i, column = left_ + j;
    if (row >= problem_.height || column >= problem_.width) return nullptr;
    return in_ + (row * problem_.width + column) * problem_.inputs;
  }

  template <bool kIsInside>
  void TransformInputs(float* points, int64_t point_stride) const {
    const int64_t inputs = problem_.inputs, row_stride = problem_.width * inputs;
    const float* const corner = Pixel(0, 0);
    const float* pixels[kSpan][kSpan];
    for (int i = 0; i < kSpan && !kIsInside; ++i) {
      for (int j = 0; j < kSpan; ++j) pixels[i][j] = Pixel(i, j);
    }
    for (int64_t input = 0; input < inputs; input += kLanes) {
      Vector square[kSpan][kSpan];
#pragma unroll
      for (int j = 0; j < kSpan; ++j) {
        Vector line[kSpan];
#pragma unroll
        for (int i = 0; i < kSpan; ++i) {
          const float* const pixel = kIsInside ? corner + i * row_stride + j * inputs : pixels[i][j];
          line[i] = kIsInside || pixel ? hn::LoadU(kFloats, pixel + input) : hn::Zero(kFloats);
        }
        Forward(line);
#pragma unroll
        for (int i = 0; i < kSpan; ++i) square[i][j] = line[i];
      }
      float* to = points + input;
#pragma unroll
      for (int i = 0; i < kSpan; ++i) {
        Forward(square[i]);
#pragma unroll
        for (int j = 0; j < kSpan; ++j, to += point_stride) hn::Store(square[i][j], kFloats, to);
      }
    }
  }

  const Task& task_;
  const Problem& problem_;
  const float* in_;  // The image.
  float* out_;       // The tile's first pixel.
  int64_t top_, left_;
  int64_t rows_, columns_;  // Of outputs that exist.
};

template <int kSide>
void RunTask(const Task& task, float* scratch) {
  const int64_t inputs = task.problem.inputs, points = task.problem.points();
  const int64_t in_stride = PointStride(task.tiles, inputs),
                out_stride = PointStride(task.tiles, kPanelOutputs);
  float* const products = scratch + points * in_stride;
  bool is_balanced[kMostTiles];
  for (int64_t i = 0; i < task.tiles; ++i) {
    const Tile<kSide> tile(task, task.first_tile + i);
    is_balanced[i] = tile.IsBalanced();
    tile.TransformInputs(scratch + i * inputs, in_stride);
  }
  for (int64_t first = task.first_output; first < task.end_output; first += kPanelOutputs) {
    const int64_t width = std::min(kPanelOutputs, task.end_output - first);
    const ProductNest nest{.types = ProductNest::kF32,
                           .batch_count = 1,
                           .row_count = 1,
                           .depth_count = 1,
                           .batch = {{points, in_stride, inputs * width, out_stride}},
                           .row = {{task.tiles, inputs, 0, kPanelOutputs}},
                           .depth = {{inputs, 1, width, 0}},
                           .column = {width, 0, 1, 1}};
    Multiply(ProductKernelsFor(kInstructionSet, nest.types), nest, scratch,
             task.transformed + first * points * inputs, products);
    for (int64_t i = 0; i < task.tiles; ++i) {
      const Tile<kSide> tile(task, task.first_tile + i);
      for (int64_t output = 0; output < width; output += kLanes) {
        is_balanced[i] ? tile.Finish(products + i * kPanelOutputs + output, out_stride, first + output)
                       : tile.ComputeDirectly(first + output);
      }
    }
  }
}

void Run(const Task& task, float* scratch) {
  task.problem.tile == 2 ? RunTask<2>(task, scratch) : RunTask<4>(task, scratch);
}

}  // namespace
}  // namespace kiln::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::winograd {
namespace {

HWY_EXPORT(Run);

// Each block reads all the weights, so the larger they are, the more of the cache a block may take.
int64_t MostTilesInBlock(const Problem& problem) {
  const int64_t weight_bytes = problem.points() * problem.inputs * problem.outputs * sizeof(float);
  return weight_bytes <= 640 << 10 ? 12 : kMostTiles;
}

}  // namespace

int64_t MostScratch(const Problem& problem) {
  constexpr int64_t kForProducts = 132 << 10;  // Of one panel.
  return ScratchSize(problem, MostTilesInBlock(problem)) + kForProducts;
}

bool kiln_winograd(const void* description, void* const* buffers) {
  const Problem& problem = *static_cast<const Problem*>(description);
  // Products take rows in pairs.
  const int64_t tiles = problem.tile_count(), pairs = CeilDivide(tiles, 2);
  const int64_t panels = CeilDivide(problem.outputs, kPanelOutputs), threads = ThreadCount();
  int64_t blocks = CeilDivide(tiles, MostTilesInBlock(problem));
  const int64_t shares = std::min(panels, std::max<int64_t>(threads / blocks, 1));
  blocks = std::min(RoundUp(blocks * shares, threads) / shares, pairs);
  std::atomic<bool> had_memory = true;
  ParallelFor(blocks * shares, [&](int64_t number) {
    const int64_t block = number / shares, share = number % shares, first_tile = pairs * block / blocks * 2;
    const Task task{problem,
                    static_cast<const float*>(buffers[0]),
                    static_cast<const float*>(buffers[1]),
                    static_cast<const float*>(buffers[2]),
                    static_cast<float*>(buffers[3]),
                    first_tile,
                    std::min(pairs * (block + 1) / blocks * 2, tiles) - first_tile,
                    panels * share / shares * kPanelOutputs,
                    std::min(panels * (share + 1) / shares * kPanelOutputs, problem.outputs)};
    const Scratch scratch(ScratchSize(problem, task.tiles));
    if (scratch.data() == nullptr) return had_memory.store(false);
    HWY_DYNAMIC_DISPATCH(Run)(task, scratch.data<float>());
  });
  return had_memory;
}

}  // namespace kiln::winograd
#endif
