// The shape of the code that programs get. Its results are checked in //tests.
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/backends/backend.h"
#include "xla/backends/cpu/serial_steps.h"
#include "xla/hlo/text.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kCombiners = R"(
  add {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    ROOT sum = f32[] add(a, b)
  }
  max {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    ROOT larger = f32[] maximum(a, b)
  })";

Module Parse(std::string_view computations, std::string_view header) {
  absl::StatusOr<Module> module =
      ParseModule(absl::StrCat("HloModule test", header, kCombiners, computations));
  CHECK_OK(module.status());
  return *std::move(module);
}

// Schedules depend on the processor, so these tests name one.
std::string List(Listing listing, std::string_view computations, std::string_view header = "",
                 const std::string& target = "x86-64-v4") {
  Module module = Parse(computations, header);
  return *ListModule(module, Options(), listing, {target});
}

proto::Program Compile(std::string_view computations, std::string_view header = "") {
  Module module = Parse(computations, header);
  return CompileModule(module, Options(), {"x86-64-v4"})->program;
}

int Count(std::string_view text, std::string_view word) {
  return static_cast<int>(std::vector<std::string_view>(absl::StrSplit(text, word)).size()) - 1;
}

TEST(CpuBackendTest, ValuesThatShareWorkShareALoop) {
  EXPECT_THAT(List(Listing::kKernels, R"(
    ENTRY main {
      x = f32[100] parameter(0)
      e = f32[100] exponential(x)
      n = f32[100] negate(e)
      ROOT both = (f32[100], f32[100]) tuple(e, n)
    })"),
              testing::EndsWith(R"(
a0: f32[100]
a1: f32[100] out
a2: f32[100] out
kernel {
  map i0 < 100 {
    %0 = a0[i0]
    %1 = f32 exponential %0
    a1[i0] = %1
    %2 = f32 negate %1
    a2[i0] = %2
  }
}

)"));
}

TEST(CpuBackendTest, AttentionNeverStoresItsScores) {
  const proto::Program program = Compile(R"(
    ENTRY main {
      q = f32[4,1024,64] parameter(0)
      k = f32[4,64,1024] parameter(1)
      v = f32[4,1024,64] parameter(2)
      zero = f32[] constant(0)
      lowest = f32[] constant(-inf)
      scores = f32[4,1024,1024] dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0},
          lhs_contracting_dims={2}, rhs_contracting_dims={1}
      peak = f32[4,1024] reduce(scores, lowest), dimensions={2}, to_apply=max
      peaks = f32[4,1024,1024] broadcast(peak), dimensions={0,1}
      shifted = f32[4,1024,1024] subtract(scores, peaks)
      terms = f32[4,1024,1024] exponential(shifted)
      total = f32[4,1024] reduce(terms, zero), dimensions={2}, to_apply=add
      totals = f32[4,1024,1024] broadcast(total), dimensions={0,1}
      weights = f32[4,1024,1024] divide(terms, totals)
      ROOT mixed = f32[4,1024,64] dot(weights, v), lhs_batch_dims={0}, rhs_batch_dims={0},
          lhs_contracting_dims={2}, rhs_contracting_dims={1}
    })");
  EXPECT_EQ(program.thunks_size(), 1);
  EXPECT_EQ(program.arena_size(), 0);
}

TEST(CpuBackendTest, WithoutAvx512SlowMasksAreAvoided) {
  constexpr std::string_view kStridedStores = R"(
    ENTRY main {
      x = f32[100,4096] parameter(0)
      w = f32[3,100] parameter(1)
      ROOT y = f32[4096,3] dot(x, w), lhs_contracting_dims={0}, rhs_contracting_dims={1}
    })";
  constexpr std::string_view kPaddedBytes = R"(
    ENTRY main {
      x = s8[100,700] parameter(0)
      zero = s8[] constant(0)
      ROOT shifted = s8[100,700] pad(x, zero), padding=0_0x1_-1
    })";
  for (const std::string_view program : {kStridedStores, kPaddedBytes}) {
    EXPECT_THAT(List(Listing::kLlvm, program), HasSubstr("llvm.masked"));
    EXPECT_THAT(List(Listing::kLlvm, program, "", "x86-64-v3"), Not(HasSubstr("llvm.masked")));
  }
}

TEST(CpuBackendTest, NarrowWeightsAreWidenedAsVectorsThoughTheRowsWouldFillOne) {
  constexpr std::string_view kProgram = R"(
    ENTRY main {
      x = f32[8,1024] parameter(0)
      quantized = s8[1024,2048] parameter(1)
      w = f32[1024,2048] convert(quantized)
      ROOT y = f32[8,2048] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    })";
  EXPECT_THAT(List(Listing::kLlvm, kProgram, "", "x86-64-v3"), HasSubstr("sitofp <8 x"));
}

TEST(CpuBackendTest, ProductTakesItsPrologueAndEpilogue) {
  const proto::Program program = Compile(R"(
    ENTRY main {
      x = f32[256,512] parameter(0)
      quantized = s8[512,2048] parameter(1)
      bias = f32[2048] parameter(2)
      w = f32[512,2048] convert(quantized)
      product = f32[256,2048] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      biases = f32[256,2048] broadcast(bias), dimensions={1}
      sum = f32[256,2048] add(product, biases)
      ROOT y = f32[256,2048] tanh(sum)
    })");
  EXPECT_EQ(program.thunks_size(), 1);
  EXPECT_EQ(program.arena_size(), 0);
}

TEST(CpuBackendTest, EqualKernelsAreCompiledOnce) {
  const proto::Program program = Compile(R"(
    ENTRY main {
      x = f32[5000] parameter(0)
      y = f32[5000] parameter(1)
      a = f32[5000] tanh(x)
      b = f32[5000] tanh(y)
      ROOT both = (f32[5000], f32[5000]) tuple(a, b)
    })");
  ASSERT_EQ(program.thunks_size(), 2);
  EXPECT_EQ(program.thunks(0).kernel().symbol(), program.thunks(1).kernel().symbol());
}

// Ten thousand trips of `body`, over a counter and two arrays of `shape`.
std::string LoopOver(std::string_view shape, std::string_view body) {
  const std::string state = absl::StrCat("(s32[], ", shape, ", ", shape, ")");
  const std::string unpack =
      absl::StrCat("state = ", state, " parameter(0)\n i = s32[] get-tuple-element(state), index=0\n");
  return absl::StrCat(
      "condition {", unpack,
      "limit = s32[] constant(10000)\n ROOT more = pred[] compare(i, limit), direction=LT }\n", "body {",
      unpack, "a = ", shape, " get-tuple-element(state), index=1\n b = ", shape,
      " get-tuple-element(state), index=2\n one = s32[] constant(1)\n j = s32[] add(i, one)\n", body,
      "\n ROOT next = ", state, " tuple(j, next_a, next_b) }\n", "ENTRY main { a = ", shape,
      " parameter(0)\n b = ", shape, " parameter(1)\n i = s32[] constant(0)\n", "first = ", state,
      " tuple(i, a, b)\n ROOT last = ", state, " while(first), condition=condition, body=body }");
}

TEST(CpuBackendTest, SmallLoopIsOneFunction) {
  const std::string thunks =
      List(Listing::kThunks, LoopOver("f32[3]", "next_a = f32[3] add(a, b)\n next_b = f32[3] sine(a)"));
  EXPECT_EQ(Count(thunks, "kernel_"), 1) << thunks;
  EXPECT_THAT(thunks, Not(HasSubstr("while (")));
}

TEST(CpuBackendTest, ALongLoopKeepsOnlySomeOfItsArraysOnTheStack) {
  std::string body = "v0 = f32[16,16] reshape(a)  next_b = f32[16,16] reshape(b)\n";
  for (int i = 0; i < 600; ++i) {
    absl::SubstituteAndAppend(
        &body, "v$0 = f32[16,16] dot(b, v$1), lhs_contracting_dims={1}, rhs_contracting_dims={1}\n", i + 1,
        i);
  }
  const std::string loop = LoopOver("f32[16,16]", body + "next_a = f32[16,16] reshape(v600)");
  EXPECT_THAT(List(Listing::kThunks, loop), Not(HasSubstr("while (")));
  const int arrays = Count(List(Listing::kLlvm, loop), "alloca [1024 x i8]");
  EXPECT_GT(arrays, 100);
  EXPECT_LE(arrays * 1024, 2 * cpu::kMaxStackBytes);
}

TEST(CpuBackendTest, ReadingACarryBeforeUpdatingItCopiesNothing) {
  const std::string kernels = List(Listing::kKernels, LoopOver("f32[100000]", R"(
      window = f32[8] dynamic-slice(a, i), dynamic_slice_sizes={8}
      mirrored = f32[8] reverse(window), dimensions={0}
      next_a = f32[100000] dynamic-update-slice(a, mirrored, i)
      old = f32[1] dynamic-slice(a, i), dynamic_slice_sizes={1}
      next_b = f32[100000] dynamic-update-slice(b, old, i))"));
  const std::string_view loop = std::string_view(kernels).substr(kernels.find("loop {"));
  EXPECT_THAT(loop, Not(HasSubstr("copy")));
}

TEST(CpuBackendTest, RotatingCarriesAreSwapped) {
  const std::string thunks = List(Listing::kThunks, LoopOver("f32[100000]", R"(
      next_a = f32[100000] reshape(b)
      mirrored = f32[100000] reverse(b), dimensions={0}
      next_b = f32[100000] add(a, mirrored))"));
  const std::string_view body = std::string_view(thunks).substr(thunks.find("body:"));
  EXPECT_THAT(body, HasSubstr("swap"));
  EXPECT_THAT(body, Not(HasSubstr("copy")));
}

TEST(CpuBackendTest, AFunctionThatOccursOftenIsCalled) {
  std::string chain = "ENTRY main { v0 = f32[16] parameter(0)\n";
  for (int i = 0; i < 20; ++i) absl::StrAppend(&chain, "v", i + 1, " = f32[16] sine(v", i, ")\n");
  EXPECT_EQ(Count(List(Listing::kLlvm, chain + "}"), "@sine_"), 1 + 20);  // Its definition, and the calls.
}

TEST(CpuBackendTest, OnlyLongLoopsWatchForCancellation) {
  const auto code = [](std::string_view size) {
    return List(Listing::kLlvm, absl::StrCat("ENTRY main { x = f32[10] parameter(0)  places = s32[", size,
                                             ",1] parameter(1)  updates = f32[", size, R"(] parameter(2)
        y = scatter(x, places, updates), update_window_dims={}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add })"));
  };
  EXPECT_THAT(code("1000000"), Not(HasSubstr("load volatile")));
  EXPECT_THAT(code("1000000000"), HasSubstr("load volatile"));
}

TEST(CpuBackendTest, AHugeProductIsCutIntoShortTasks) {
  const proto::Program program = Compile(R"(
    ENTRY main {
      x = f32[30000,30000] parameter(0)
      y = f32[30000,30000] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    })");
  EXPECT_LT(program.thunks(0).flops() / program.thunks(0).kernel().tasks(), 50e9);
}

TEST(CpuBackendTest, DonatedArgumentIsUpdatedInPlace) {
  const proto::Program program = Compile(R"(
    ENTRY main {
      x = f32[100000] parameter(0)
      ROOT y = f32[100000] negate(x)
    })",
                                         ", input_output_alias={ {}: (0, {}, may-alias) }\n");
  EXPECT_EQ(program.aliases_size(), 1);
  EXPECT_EQ(program.buffers_size(), 1);
  EXPECT_EQ(program.thunks_size(), 1);
}

}  // namespace
}  // namespace kiln
