#include "xla/runtime/matrix/routines.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/scratch.h"

namespace kiln {
namespace {

using Loops = std::vector<StridedLoop>;

// An array that touches a page that faults, at one end or the other.
template <typename T>
class FencedArray {
 public:
  FencedArray(int64_t size, bool touches_end) : room_(RoundUp(size * sizeof(T), kPage)) {
    mapping_ =
        static_cast<char*>(mmap(nullptr, room_ + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + kPage, room_, PROT_READ | PROT_WRITE);
    data_ = reinterpret_cast<T*>(mapping_ + kPage + (touches_end ? room_ - size * sizeof(T) : 0));
  }
  ~FencedArray() { munmap(mapping_, room_ + 2 * kPage); }
  T* data() const { return data_; }

 private:
  static constexpr int64_t kPage = 4096;
  int64_t room_;
  char* mapping_;
  T* data_;
};

struct Bf16 {
  // NOLINTBEGIN(google-explicit-constructor): it stands in for a built-in type.
  Bf16(float value) : bits(std::bit_cast<uint32_t>(value) >> 16) {}
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  // NOLINTEND(google-explicit-constructor)
  uint16_t bits;
};

struct Problem {
  Loops batch, row, depth;
  StridedLoop column;

  ProductNest Nest(ProductNest::Types types) const {
    ProductNest nest{types, std::ssize(batch), std::ssize(row), std::ssize(depth)};
    std::ranges::copy(batch, nest.batch);
    std::ranges::copy(row, nest.row);
    std::ranges::copy(depth, nest.depth);
    nest.column = column;
    return nest;
  }

  // The lowest offset along `stride`, and how many elements from there on are spanned.
  std::pair<int64_t, int64_t> Span(int64_t StridedLoop::* stride) const {
    int64_t lowest = 0, size = 1;
    for (const Loops& loops : {batch, row, depth, Loops{column}}) {
      for (const StridedLoop& loop : loops) {
        const int64_t reach = std::max<int64_t>(loop.extent - 1, 0) * loop.*stride;
        lowest += std::min<int64_t>(reach, 0);
        size += std::abs(reach);
      }
    }
    return {lowest, size};
  }
};

// The offsets of every iteration.
Loops Iterations(const Loops& loops) {
  Loops all = {{}};
  for (const StridedLoop& loop : loops) {
    Loops longer;
    for (const StridedLoop& at : all) {
      for (int64_t i = 0; i < loop.extent; ++i) {
        longer.push_back({0, at.lhs_stride + i * loop.lhs_stride, at.rhs_stride + i * loop.rhs_stride,
                          at.out_stride + i * loop.out_stride});
      }
    }
    all = longer;
  }
  return all;
}

Problem Matrices(int64_t rows, int64_t columns, int64_t depth, bool lhs_transposed, bool rhs_transposed) {
  return {.row = {{rows, lhs_transposed ? 1 : depth, 0, columns + 1}},
          .depth = {{depth, lhs_transposed ? rows : 1, rhs_transposed ? 1 : columns, 0}},
          .column = {columns, 0, rhs_transposed ? depth : 1, 1}};
}

// The parameter is the feature that caps the instruction set.
class RoutinesTest : public testing::TestWithParam<std::string> {
 protected:
  // Small integers make every sum exact, whatever its order. Elements that the product should not use are
  // NaN.
  template <typename Element, typename Sum>
  void CheckAs(ProductNest::Types types, const Problem& problem) {
    const bool touches_end = random_() % 4 != 0;
    const auto [lhs_lowest, lhs_size] = problem.Span(&StridedLoop::lhs_stride);
    const auto [rhs_lowest, rhs_size] = problem.Span(&StridedLoop::rhs_stride);
    const auto [out_lowest, out_size] = problem.Span(&StridedLoop::out_stride);
    const FencedArray<Element> lhs_array(lhs_size, touches_end), rhs_array(rhs_size, touches_end);
    const FencedArray<Sum> out_array(out_size, touches_end);
    std::memset(static_cast<void*>(lhs_array.data()), 0xff, lhs_size * sizeof(Element));
    std::memset(static_cast<void*>(rhs_array.data()), 0xff, rhs_size * sizeof(Element));
    std::fill_n(out_array.data(), out_size, 77);
    Element *const lhs = lhs_array.data() - lhs_lowest, *const rhs = rhs_array.data() - rhs_lowest;
    std::vector<Sum> expected(out_size, 77);

    const Loops batches = Iterations(problem.batch), rows = Iterations(problem.row),
                depths = Iterations(problem.depth), columns = Iterations({problem.column});
    const auto draw = [&] {
      return sizeof(Element) == 1 ? int(random_() % 256) - 128 : int(random_() % 15) - 7;
    };
    for (const StridedLoop& b : batches) {
      for (const StridedLoop& d : depths) {
        for (const StridedLoop& r : rows) lhs[b.lhs_stride + r.lhs_stride + d.lhs_stride] = Element(draw());
        for (const StridedLoop& c : columns) {
          rhs[b.rhs_stride + c.rhs_stride + d.rhs_stride] = Element(draw());
        }
      }
    }
    for (const StridedLoop& b : batches) {
      for (const StridedLoop& r : rows) {
        Sum* const sums = expected.data() + b.out_stride + r.out_stride - out_lowest;
        std::fill_n(sums, columns.size(), 0);
        for (const StridedLoop& d : depths) {
          const Sum left = lhs[b.lhs_stride + r.lhs_stride + d.lhs_stride];
          for (int64_t c = 0; c < problem.column.extent; ++c) {
            sums[c] += left * Sum(rhs[b.rhs_stride + d.rhs_stride + c * problem.column.rhs_stride]);
          }
        }
      }
    }

    const ProductNest nest = problem.Nest(types);
    routines_.product(&nest, lhs, rhs, out_array.data() - out_lowest);
    ASSERT_EQ(std::vector<Sum>(out_array.data(), out_array.data() + out_size), expected)
        << "types " << types << ", " << rows.size() << " x " << columns.size() << " x " << depths.size();
  }

  void Check(const Problem& problem) {
    CheckAs<float, float>(ProductNest::kF32, problem);
    CheckAs<double, double>(ProductNest::kF64, problem);
    CheckAs<Bf16, float>(ProductNest::kBF16ToF32, problem);
    CheckAs<int8_t, int32_t>(ProductNest::kS8ToS32, problem);
  }

  std::minstd_rand random_;
  const Routines& routines_ = RoutinesWithin({GetParam()});
};

TEST_P(RoutinesTest, EveryTileSize) {
  for (int64_t rows = 1; rows <= 15; ++rows) {
    for (const int64_t columns : {1, 7, 16, 19, 32, 47, 64, 65}) {
      for (const int64_t depth : {3, 8}) Check(Matrices(rows, columns, depth, false, false));
    }
  }
}

TEST_P(RoutinesTest, TransposedOperands) {
  for (const int transposed : {1, 2, 3}) {
    for (const int64_t depth : {1, 2, 37, 64, 133}) {
      Check(Matrices(19, 35, depth, transposed & 1, transposed & 2));
    }
  }
}

TEST_P(RoutinesTest, SeveralBlocks) {
  for (const int transposed : {0, 3}) {
    Check(Matrices(105, 20, 12, transposed, transposed));
    Check(Matrices(9, 17, 2100, transposed, transposed));
    Check(Matrices(3, 330, 512, transposed, transposed));
    Check(Matrices(261, 70, 4, transposed, transposed));
  }
}

TEST_P(RoutinesTest, AnOperandThatIsAlreadyAPanel) {
  for (const int64_t columns : {16, 64}) Check(Matrices(13, columns, 1100, false, false));
}

TEST_P(RoutinesTest, NeedsNoMemoryOfItsOwn) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, since the limit is read once.
  const auto multiply_without_memory = [&] {
    setenv("KILN_MEMORY_LIMIT", "1", /*overwrite=*/1);
    EXPECT_EQ(Scratch(1).data(), nullptr);
    Check(Matrices(9, 330, 2100, true, true));
    std::_Exit(HasFailure());
  };
  EXPECT_EXIT(multiply_without_memory(), testing::ExitedWithCode(0), "");
}

TEST_P(RoutinesTest, Convolution) {
  for (const int64_t channels : {3, 8}) {
    const int64_t features = 21, line = 13 * channels;  // 9 x 13 pixels, a 3 x 3 filter and a stride of 2.
    Check({.row = {{2, 9 * line, 0, 24 * features},
                   {4, 2 * line, 0, 6 * features},
                   {6, 2 * channels, 0, features}},
           .depth = {{3, line, 3 * channels * features, 0},
                     {3, channels, channels * features, 0},
                     {channels, 1, features, 0}},
           .column = {features, 0, 1, 1}});
    // The filter's gradient.
    Check({.row = {{3, line, 0, 3 * channels * features}, {3 * channels, 1, 0, features}},
           .depth = {{4, 2 * line, 6 * features, 0}, {6, 2 * channels, features, 0}},
           .column = {features, 0, 1, 1}});
  }
}

TEST_P(RoutinesTest, BatchesOfOneBlockAndOfSeveral) {
  for (const int64_t rows : {7, 57}) {
    for (const int64_t depth : {5, 8, 514}) {
      Problem problem = Matrices(rows, 9, depth, false, false);
      problem.batch = {{3, rows * depth, depth * 9, rows * 10}};
      Check(problem);
    }
  }
}

TEST_P(RoutinesTest, ManyShortSegments) {
  Check({.row = {{5, 1000, 0, 9}}, .depth = {{300, 3, 18, 0}, {2, 1, 9, 0}}, .column = {9, 0, 1, 1}});
}

TEST_P(RoutinesTest, NegativeZeroAndSparseStrides) {
  Check({.batch = {{2, 0, 700, -400}, {1, 5, 5, 5}, {3, 150, 0, 100}},
         .row = {{5, -30, 0, 20}},
         .depth = {{2, 1, -1, 0}, {7, -4, 90, 0}},
         .column = {18, 0, -3, 1}});
  Check({.row = {{5, 0, 0, 20}}, .depth = {{6, 1, 0, 0}}, .column = {18, 0, 0, 1}});
}

TEST_P(RoutinesTest, EmptyAndAbsentLoops) {
  Check(Matrices(3, 5, 0, false, false));
  Check(Matrices(0, 5, 3, false, false));
  Check(Matrices(3, 0, 3, false, false));
  Check({.column = {5, 0, 1, 1}});
}

TEST_P(RoutinesTest, InfinityDoesNotMeetPadding) {
  const std::vector<Bf16> lhs = {1.f, 2.f, INFINITY}, rhs = {INFINITY, 1.f, 1.f};
  const ProductNest nest = Matrices(1, 1, 3, false, false).Nest(ProductNest::kBF16ToF32);
  float out = 0;
  routines_.product(&nest, lhs.data(), rhs.data(), &out);
  EXPECT_EQ(out, INFINITY);
}

TEST_P(RoutinesTest, BitsDependOnNeitherAlignmentNorTiling) {
  constexpr int64_t kRows = 14, kColumns = 70, kDepth = 1100;
  std::vector<float> lhs(kRows * kDepth), rhs(kDepth * kColumns), whole(kRows * (kColumns + 1));
  for (auto* operand : {&lhs, &rhs}) {
    std::ranges::generate(*operand, [&] { return 1.f / (1 + random_() % 999); });
  }
  ProductNest nest = Matrices(kRows, kColumns, kDepth, false, false).Nest(ProductNest::kF32);
  routines_.product(&nest, lhs.data(), rhs.data(), whole.data());
  nest.row[0].extent = 1;
  nest.column.extent = 3;
  float part[3];
  routines_.product(&nest, &lhs[9 * kDepth], &rhs[5], part);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(part[i], whole[9 * (kColumns + 1) + 5 + i]);
}

TEST_P(RoutinesTest, Transpose) {
  for (const int64_t size : {1, 2, 4, 8, 16}) {
    for (const int64_t rows : {1, 3, 16, 21, 130}) {
      for (const int64_t columns : {1, 2, 9, 32, 101}) {
        const int64_t in_stride = columns + 2, out_stride = rows + 1;
        const int64_t in_size = (rows * in_stride - 2) * size, out_size = (columns * out_stride - 1) * size;
        const FencedArray<char> in(in_size, true), out(out_size, true);
        std::generate_n(in.data(), in_size, std::ref(random_));
        std::string expected(out_size, '\0');
        for (int64_t i = 0; i < rows * columns; ++i) {
          std::memcpy(&expected[(i % columns * out_stride + i / columns) * size],
                      in.data() + (i / columns * in_stride + i % columns) * size, size);
        }
        routines_.transpose(size, rows, columns, in.data(), in_stride, out.data(), out_stride);
        ASSERT_TRUE(std::string(out.data(), out_size) == expected)
            << rows << " x " << columns << " of " << size;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, RoutinesTest,
                         testing::Values("sse2", "avx2", "avx512f", "avx512vnni", "avx512bf16"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace kiln
