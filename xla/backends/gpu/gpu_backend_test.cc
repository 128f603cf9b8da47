// The shape of the code that programs get on real GPUs. Its results are checked on the emulator, in //tests.
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/backends/backend.h"
#include "xla/hlo/text.h"

namespace kiln::gpu {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Module Parse(std::string_view computations) {
  constexpr std::string_view kCombiners = R"(HloModule test
    add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT sum = f32[] add(a, b) }
    max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT larger = f32[] maximum(a, b) })";
  absl::StatusOr<Module> module = ParseModule(absl::StrCat(kCombiners, computations));
  CHECK_OK(module.status());
  return *std::move(module);
}

struct Code {
  int launches;
  std::string ptx, amd;
};

// Also has ptxas assemble the PTX, and lld link the AMD code.
Code Compile(std::string_view computations) {
  Options options;
  options.gpu_cuda_data_dir = std::getenv("TOOLS");
  setenv("PATH", absl::StrCat(options.gpu_cuda_data_dir, "/bin").c_str(), /*replace=*/1);
  Code code{};
  for (const auto& [target, text] : {std::pair("gfx942", &code.amd), std::pair("sm_90a", &code.ptx)}) {
    Module module = Parse(computations), again = Parse(computations);
    *text = *ListModule(module, options, Listing::kAssembly, {target});
    const absl::StatusOr<Artifact> artifact = CompileModule(again, options, {target});
    CHECK_OK(artifact.status());
    for (const std::string& image : artifact->objects) EXPECT_TRUE(image.starts_with("\177ELF"));
    code.launches = artifact->program.thunks_size();
  }
  return code;
}

TEST(GpuBackendTest, AMapMovesSixteenBytesAtATime) {
  const Code code = Compile(R"(ENTRY main {
    x = f32[2048,1024] parameter(0)  bias = f32[1024] parameter(1)
    spread = f32[2048,1024] broadcast(bias), dimensions={1}
    sum = f32[2048,1024] add(x, spread)  ROOT y = f32[2048,1024] tanh(sum) })");
  EXPECT_EQ(code.launches, 1);
  EXPECT_THAT(code.ptx,
              AllOf(HasSubstr("ld.global.nc.v4"), HasSubstr("st.global.v4"), Not(HasSubstr("div.u64"))));
  EXPECT_THAT(code.amd, AllOf(HasSubstr("global_load_dwordx4"), HasSubstr("global_store_dwordx4")));
}

TEST(GpuBackendTest, ASoftmaxIsOneKernel) {
  const Code code = Compile(R"(ENTRY main {
    x = f32[4096,1024] parameter(0)  lowest = f32[] constant(-inf)  zero = f32[] constant(0)
    top = f32[4096] reduce(x, lowest), dimensions={1}, to_apply=max
    tops = f32[4096,1024] broadcast(top), dimensions={0}
    shifted = f32[4096,1024] subtract(x, tops)  power = f32[4096,1024] exponential(shifted)
    total = f32[4096] reduce(power, zero), dimensions={1}, to_apply=add
    totals = f32[4096,1024] broadcast(total), dimensions={0}
    ROOT y = f32[4096,1024] divide(power, totals) })");
  EXPECT_EQ(code.launches, 1);
  EXPECT_THAT(code.ptx, AllOf(HasSubstr("shfl.sync"), HasSubstr("bar.sync")));
  EXPECT_THAT(code.amd, HasSubstr("ds_bpermute"));
}

TEST(GpuBackendTest, ALongSumTakesTwoKernelsAndNoAtomics) {
  const Code code = Compile(R"(ENTRY main {
    x = f32[10000000] parameter(0)  zero = f32[] constant(0)
    ROOT y = f32[] reduce(x, zero), dimensions={0}, to_apply=add })");
  EXPECT_EQ(code.launches, 2);
  EXPECT_THAT(code.ptx, AllOf(HasSubstr("ld.global.nc.v4"), Not(HasSubstr("atom."))));
}

TEST(GpuBackendTest, ATransposeGoesThroughSharedMemory) {
  const Code code = Compile(
      "ENTRY main { x = f32[1000,2048] parameter(0)  ROOT y = f32[2048,1000] transpose(x), dimensions={1,0} "
      "}");
  EXPECT_EQ(code.launches, 1);
  EXPECT_THAT(code.ptx, AllOf(HasSubstr("st.shared"), HasSubstr("ld.shared"), HasSubstr("st.global.v4")));
}

TEST(GpuBackendTest, AScatterAddsAtomically) {
  const Code code = Compile(R"(ENTRY main {
    table = f32[100000] parameter(0)  places = s32[500000,1] parameter(1)  terms = f32[500000] parameter(2)
    ROOT y = f32[100000] scatter(table, places, terms), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add })");
  EXPECT_THAT(code.ptx, AllOf(HasSubstr(".add.f32"), Not(HasSubstr(".cas"))));
  EXPECT_THAT(code.amd, HasSubstr("global_atomic_add_f32"));
}

TEST(GpuBackendTest, ALoopOverSmallArraysIsOneKernel) {
  for (const std::string_view size : {"3", "500"}) {
    const std::string type = absl::StrCat("f32[", size, "]"), state = absl::StrCat("(s32[], ", type, ")");
    const std::string unpack =
        absl::StrCat("s = ", state, " parameter(0)  i = s32[] get-tuple-element(s), index=0\n");
    const Code code = Compile(absl::StrCat(
        " test { ", unpack, " n = s32[] constant(1000)  ROOT more = pred[] compare(i, n), direction=LT }\n",
        "step { ", unpack, " x = ", type,
        " get-tuple-element(s), index=1  one = s32[] constant(1)  j = s32[] add(i, one)\n", "  back = ", type,
        " reverse(x), dimensions={0}  y = ", type, " multiply(x, back)  ROOT next = ", state,
        " tuple(j, y) }\n", "ENTRY main { i = s32[] parameter(0)  x = ", type, " parameter(1)  s = ", state,
        " tuple(i, x)\n", "  ROOT end = ", state, " while(s), condition=test, body=step }"));
    EXPECT_EQ(code.launches, 1);
    EXPECT_EQ(code.ptx.find("bar.sync") != std::string::npos, size == "500");
    EXPECT_THAT(code.ptx, Not(HasSubstr("ld.local")));
    // No cache may answer for the host's signal.
    EXPECT_THAT(code.ptx, HasSubstr("ld.relaxed.sys.global"));
    EXPECT_THAT(code.amd, testing::ContainsRegex("global_load_dword .* sc0 sc1"));
  }
}

// Up to the probabilities, `wide`.
constexpr std::string_view kSoftmaxOfScores = R"(ENTRY main {
    q = bf16[8,512,64] parameter(0)  k = bf16[8,512,64] parameter(1)  v = bf16[8,512,64] parameter(2)
    x = f32[8,512,512] dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
    lowest = f32[] constant(-inf)  zero = f32[] constant(0)
    top = f32[8,512] reduce(x, lowest), dimensions={2}, to_apply=max
    tops = f32[8,512,512] broadcast(top), dimensions={0,1}
    shifted = f32[8,512,512] subtract(x, tops)  power = f32[8,512,512] exponential(shifted)
    total = f32[8,512] reduce(power, zero), dimensions={2}, to_apply=add
    totals = f32[8,512,512] broadcast(total), dimensions={0,1}
    wide = f32[8,512,512] divide(power, totals)
)";

TEST(GpuBackendTest, AttentionUsesTensorCoresAndAsynchronousCopies) {
  const Code code = Compile(absl::StrCat(kSoftmaxOfScores, R"(p = bf16[8,512,512] convert(wide)
    ROOT y = bf16[8,512,64] dot(p, v), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1} })"));
  EXPECT_EQ(code.launches, 1);
  EXPECT_THAT(code.ptx,
              AllOf(HasSubstr("mma.sync.aligned.m16n8k16"), HasSubstr("cp.async.cg.shared.global")));
  EXPECT_THAT(code.amd, HasSubstr("v_mfma_f32_16x16x16"));
}

proto::Program ThunksFor(std::string_view computations, const std::string& target) {
  Module module = Parse(computations);
  return CompileModule(module, {}, {target}).value().program;
}

TEST(GpuBackendTest, AttentionDoesNotRoundProbabilitiesThatNeedAllTheirBits) {
  Module module = Parse(absl::StrCat(kSoftmaxOfScores, R"(
    ROOT y = f32[8,64,512] dot(v, wide), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1},
        rhs_contracting_dims={2}, operand_precision={highest,highest} })"));
  EXPECT_THAT(*ListModule(module, {}, Listing::kKernels, {"sm_90a"}), Not(HasSubstr("attention of")));
}

TEST(GpuBackendTest, NoLaunchHasOverFourKibibytesOfArguments) {
  std::string operands, comparands;
  std::vector<std::string> names;
  for (int i = 0; i < 300; ++i) {
    absl::StrAppend(&operands, names.emplace_back(absl::StrCat("x", i)), " = u32[4] parameter(", i, ")\n");
    absl::StrAppend(&comparands, "a", i, " = u32[] parameter(", 2 * i, ")  b", i, " = u32[] parameter(",
                    2 * i + 1, ")\n");
  }
  const proto::Program program = ThunksFor(
      absl::StrCat(" less { ", comparands, "ROOT c = compare(a0, b0), direction=LT }  ENTRY main { ",
                   operands, "ROOT y = sort(", absl::StrJoin(names, ", "),
                   "), dimensions={0}, to_apply=less }"),
      "sm_80");
  int written = 0;
  for (const proto::Thunk& thunk : program.thunks()) {
    EXPECT_LT(thunk.inputs_size() + thunk.outputs_size(), 512);
    written += thunk.outputs_size();
  }
  EXPECT_GE(written, 300);
}

TEST(GpuBackendTest, HipCanCountTheThreadsOfAHugeTranspose) {
  const proto::Program program =
      ThunksFor("ENTRY main { x = s8[131072,262144] parameter(0)  ROOT y = transpose(x), dimensions={1,0} }",
                "emulator64");
  const proto::LaunchThunk& launch = program.thunks(0).launch();
  EXPECT_EQ(launch.blocks(), 1 << 25);
  EXPECT_LE(launch.blocks() * launch.threads(), UINT32_MAX);
}

TEST(GpuBackendTest, AnUnknownTargetIsAnErrorThatListsTheOthers) {
  EXPECT_THAT(FindBackend("sm_75").status().message(), AllOf(HasSubstr("'sm_75'"), HasSubstr("gfx942")));
  EXPECT_TRUE(FindBackend("sm_120a").ok());
}

}  // namespace
}  // namespace kiln::gpu
