// Programs whose positions or trip counts are beyond 32 bits. The arrays are mapped, and mostly never
// touched.
#include <sys/mman.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/backends/backend.h"
#include "xla/hlo/text.h"
#include "xla/runtime/executable.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln {
namespace {

constexpr int64_t kRows = 64, kColumns = 100'000'000;

std::unique_ptr<Executable> Compile(std::string_view text) {
  Module module = ParseModule(absl::StrCat("HloModule test", text)).value();
  return Executable::Load(CompileModule(module, Options()).value()).value();
}

class HugeArraysTest : public testing::Test {
 protected:
  void SetUp() override {
    void* const memory =
        mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) GTEST_SKIP() << "the address space is limited";
    matrix_ = static_cast<int32_t*>(memory);
    madvise(memory, kBytes, MADV_NOHUGEPAGE);
    for (int32_t row = 0; row < kRows; ++row) {
      rows_[row] = kRows - 1 - row;
      Last(row) = 100 + row;
    }
  }
  void TearDown() override {
    if (matrix_ != nullptr) munmap(matrix_, kBytes);
  }

  int32_t& Last(int64_t row) { return matrix_[row * kColumns + kColumns - 1]; }

  // The instructions are given the matrix, and the numbers of its rows from the last to the first.
  void Run(std::string_view attributes, std::string_view instructions, void* result) {
    const std::unique_ptr<Executable> executable = Compile(absl::StrCat(attributes, R"(
        add { a = s32[] parameter(0)  b = s32[] parameter(1)  c = add(a, b) }
        ENTRY main {
          x = s32[64,100000000] parameter(0)
          rows = s32[64,1] parameter(1)
          last = s32[] constant(99999999)
          lasts = s32[64,1] broadcast(last), dimensions={}
          places = concatenate(rows, lasts), dimensions={1}
        )",
                                                                        instructions, "}"));
    CHECK_OK(executable->Run({matrix_, rows_.data()}, {result}, {}));
  }

  static constexpr int64_t kBytes = kRows * kColumns * sizeof(int32_t);
  int32_t* matrix_ = nullptr;
  alignas(kBufferAlignment) std::array<int32_t, kRows> rows_, column_;
};

TEST_F(HugeArraysTest, Slice) {
  Run("", "y = slice(x), slice={[0:64], [99999999:100000000]}", column_.data());
  for (int row = 0; row < kRows; ++row) EXPECT_EQ(column_[row], 100 + row);
}

TEST_F(HugeArraysTest, PaddedReverse) {
  Run("", R"(backwards = reverse(x), dimensions={0,1}
             padded = pad(backwards, last), padding=1_-1x0_0
             y = slice(padded), slice={[0:64], [0:1]})",
      column_.data());
  for (int row = 1; row < kRows; ++row) EXPECT_EQ(column_[row], 100 + kRows - row);
}

TEST_F(HugeArraysTest, Gather) {
  Run("", R"(y = gather(x, places), offset_dims={}, collapsed_slice_dims={0,1}, start_index_map={0,1},
                 index_vector_dim=1, slice_sizes={1,1})",
      column_.data());
  for (int row = 0; row < kRows; ++row) EXPECT_EQ(column_[row], 100 + rows_[row]);
}

TEST_F(HugeArraysTest, GatherByUnsignedPositionsWithTheirTopBitSet) {
  Run("", R"(flat = s32[6400000000] reshape(x)
             unsigned = u32[64,1] convert(rows)
             width = u32[] constant(100000000)
             widths = u32[64,1] broadcast(width), dimensions={}
             starts = multiply(unsigned, widths)
             offsets = u32[64,1] convert(lasts)
             positions = add(starts, offsets)
             y = gather(flat, positions), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0},
                 index_vector_dim=1, slice_sizes={1})",
      column_.data());
  for (int row = 0; row < kRows; ++row) EXPECT_EQ(column_[row], rows_[row] < 42 ? 100 + rows_[row] : 0);
}

TEST_F(HugeArraysTest, ScatterInPlace) {
  Run(", input_output_alias={ {}: (0, {}, must-alias) }\n", R"(
      updates = s32[64] reshape(rows)
      y = scatter(x, places, updates), update_window_dims={}, inserted_window_dims={0,1},
          scatter_dims_to_operand_dims={0,1}, index_vector_dim=1, to_apply=add)",
      matrix_);
  for (int row = 0; row < kRows; ++row) EXPECT_EQ(Last(row), 100 + 2 * row);
}

// Each would take hours. The scatter is one task.
class EndlessKernelTest : public testing::TestWithParam<std::string_view> {};

TEST_P(EndlessKernelTest, StopsWhenCancelled) {
  const std::unique_ptr<Executable> executable = Compile(absl::StrCat(R"(
      add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
      ENTRY main { x = f32[] parameter(0)
      )",
                                                                      GetParam(), "}"));
  alignas(kBufferAlignment) std::array<float, 2> argument = {1}, result;
  const RunContext context;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    context.cancelled = 1;
  });
  EXPECT_EQ(executable->Run({argument.data()}, {result.data()}, context).code(),
            absl::StatusCode::kCancelled);
}

INSTANTIATE_TEST_SUITE_P(, EndlessKernelTest,
                         testing::Values(R"(
    xs = f32[10000000000000] broadcast(x), dimensions={}
    counts = f32[10000000000000] iota(), iota_dimension=0
    angles = multiply(xs, counts)
    sines = sine(angles)
    zero = f32[] constant(0)
    y = reduce(sines, zero), dimensions={0}, to_apply=add)",
                                         R"(
    target = f32[2] broadcast(x), dimensions={}
    places = s32[10000000000000,1] iota(), iota_dimension=0
    updates = f32[10000000000000] iota(), iota_dimension=0
    y = scatter(target, places, updates), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add)"));

}  // namespace
}  // namespace kiln
