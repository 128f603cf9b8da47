// Which calls the passes choose. tests/gpu_libraries runs them.
#include "xla/backends/gpu/libraries/library_passes.h"

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/backends/custom/custom_kernels.h"
#include "xla/hlo/testing.h"
#include "xla/runtime/libraries/problem.h"

namespace kiln::gpu {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// The library calls of the entry as text, and the names of its other operations that compute something.
std::vector<std::string> Steps(std::string_view body, const Destination& destination = {"sm_90a"},
                               const Options& options = {}) {
  Module module = ParseOrDie(absl::StrCat(
      "max { a = bf16[] parameter(0)  b = bf16[] parameter(1)  c = maximum(a, b) }  main {", body, "}"));
  CHECK_OK(Optimize(module, options, {}, LibraryPasses(destination)));
  std::vector<std::string> steps;
  for (const std::unique_ptr<Instruction>& instruction : module.entry->instructions) {
    const Opcode opcode = instruction->opcode;
    if (opcode == Opcode::kCustomCall) {
      steps.push_back(libraries::ToText(libraries::ProblemOf(KernelCallOf(*instruction)).value()));
    } else if (opcode > Opcode::kIota && opcode != Opcode::kBroadcast && opcode != Opcode::kReshape &&
               instruction->shape().element_count() > 1) {
      steps.emplace_back(Name(opcode));
    }
  }
  return steps;
}

auto Has(auto... parts) { return AllOf(HasSubstr(""), HasSubstr(parts)...); }
auto Lacks(std::string_view part) { return Not(Contains(HasSubstr(part))); }

std::string With(std::string_view text, std::string_view from, std::string_view to) {
  CHECK(text.find(from) != text.npos) << from;
  return absl::StrReplaceAll(text, {{from, to}});
}

// Defines `name` as a matrix that is filled with `scalar`.
std::string Fill(std::string_view name, std::string_view scalar) {
  return absl::StrCat(" ", name, "_scalar = bf16[] ", scalar, "  ", name, " = bf16[64,64] broadcast(", name,
                      "_scalar), dimensions={} ");
}

const std::string kScaledDot =
    absl::StrCat("x = f8e4m3fn[64,64] parameter(0)  w = f8e4m3fn[64,64] parameter(1)",
                 Fill("sx", "parameter(2)"), Fill("sw", "parameter(3)"),
                 "wide_x = bf16[64,64] convert(x)  wide_w = bf16[64,64] convert(w)"
                 " lhs = multiply(wide_x, sx)  rhs = divide(wide_w, sw)"
                 " z = bf16[64,64] dot(lhs, rhs), lhs_contracting_dims={1}, rhs_contracting_dims={1} ");
const std::string kGelu = absl::StrCat(
    Fill("weight", "constant(0.044715)"), Fill("slope", "constant(0.797884583)"), Fill("one", "constant(1)"),
    Fill("half", "constant(0.5)"),
    "z2 = multiply(z, z)  z3 = multiply(z2, z)  term = multiply(weight, z3)  sum = add(z, term)"
    " inner = multiply(sum, slope)  t = tanh(inner)  twice = add(t, one)  cdf = multiply(half, twice)"
    " y = multiply(cdf, z) ");
const std::string kQuantize =
    absl::StrCat(Fill("low", "constant(-448)"), Fill("high", "constant(448)"),
                 "magnitudes = abs(y)  least = bf16[] constant(-inf)"
                 " amax = bf16[] reduce(magnitudes, least), dimensions={0,1}, to_apply=max"
                 " stored = bf16[] parameter(4)  late = bf16[] add(stored, stored)"
                 " sy = bf16[64,64] broadcast(late), dimensions={}"
                 " scaled = divide(y, sy)  clamped = clamp(low, scaled, high)"
                 " q = f8e4m3fn[64,64] convert(clamped)  r = tuple(q, amax)");

TEST(Fp8, FusesEverythingIntoOneCall) {
  EXPECT_THAT(Steps(kScaledDot + kGelu),
              ElementsAre("lhs=f8e4m3fn[mk] rhs=f8e4m3fn[nk] result=bf16[mn] m=64 n=64 k=64 "
                          "arithmetic=fast_accumulation scales=1 epilogue=gelu"));
  EXPECT_THAT(Steps(kScaledDot + kGelu + kQuantize),
              ElementsAre(Has("result=f8e4m3fn[mn]", "epilogue=gelu amax=1 result_scale=1")));
  EXPECT_THAT(Steps(kScaledDot + kGelu + "r = tuple(y, t)"), Contains(Has("epilogue=gelu aux=1")));
}

TEST(Fp8, TransposesAndPads) {
  EXPECT_THAT(Steps(With(kScaledDot, "rhs_contracting_dims={1}", "rhs_contracting_dims={0}")),
              ElementsAre("transpose", Has("rhs=f8e4m3fn[nk]")));
  EXPECT_THAT(Steps(With(kScaledDot, "64", "60")), ElementsAre("pad", "pad", Has("m=64 n=64 k=64"), "slice"));
}

TEST(Fp8, AccumulatesFastOnlyIfAllowed) {
  for (const auto& [attribute, is_fast] : {std::pair("operand_precision={default,default}", true),
                                           {"operand_precision={high,high}", false},
                                           {"operand_precision={highest,highest}", false},
                                           {"algorithm=dot_any_f8_any_f8_f32_fast_accum", true},
                                           {"algorithm=dot_any_f8_any_f8_f32", false}}) {
    const std::vector<std::string> steps = Steps(absl::StrCat(kScaledDot, ", ", attribute));
    ASSERT_THAT(steps, ElementsAre(Has("lhs=f8e4m3fn")));
    EXPECT_EQ(steps[0].find("fast_accumulation") != std::string::npos, is_fast) << attribute;
  }
}

TEST(Fp8, LeavesNearMisses) {
  for (const auto& [from, to] : {std::pair("0.044715", "0.046"),
                                 {"0.797884583", "0.81"},
                                 {"constant(0.5)", "constant(0.25)"},
                                 {"tanh(", "erf("},
                                 {"multiply(z2, z)", "multiply(z2, z2)"},
                                 {"add(z, term)", "subtract(z, term)"},
                                 {"multiply(cdf, z)", "multiply(cdf, lhs)"}}) {
    EXPECT_THAT(Steps(kScaledDot + With(kGelu, from, to)), Lacks("gelu")) << to;
  }
  for (const auto& [from, to] : {std::pair("convert(clamped)", "convert(scaled)"),
                                 {"constant(448)", "constant(240)"},
                                 {"add(stored, stored)", "add(stored, amax)"},
                                 {"abs(y)", "negate(y)"},
                                 {"tuple(q, amax)", "tuple(q, amax, y)"}}) {
    EXPECT_THAT(Steps(kScaledDot + kGelu + With(kQuantize, from, to)), Contains(Has("result=bf16", "gelu")))
        << to;
  }
}

TEST(Fp8, WidensWhereTheGpuCannotMultiplyIt) {
  const auto widened = Contains(Has("lhs=bf16", "epilogue=gelu"));
  EXPECT_THAT(Steps(kScaledDot + kGelu, {"sm_80"}), widened);
  EXPECT_THAT(Steps(kScaledDot + kGelu, {"gfx942"}), widened);
  EXPECT_THAT(Steps(With(kScaledDot, "f8e4m3fn", "f8e5m2") + kGelu), widened);
  EXPECT_THAT(Steps(kScaledDot, {"sm_89"}), ElementsAre(Has("lhs=f8e4m3fn")));
  EXPECT_THAT(Steps(With(kScaledDot, "f8e4m3fn", "f8e4m3fnuz"), {"gfx942"}),
              ElementsAre(Has("lhs=f8e4m3fnuz")));
}

constexpr std::string_view kDot =
    "x = f32[64,48] parameter(0)  w = f32[48,32] parameter(1)"
    " z = f32[64,32] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} ";

TEST(Products, UseTf32OnlyAtDefaultPrecision) {
  EXPECT_THAT(Steps(kDot), ElementsAre(Has("arithmetic=tf32")));
  EXPECT_THAT(Steps(absl::StrCat(kDot, ", operand_precision={highest,highest}")),
              ElementsAre("lhs=f32[mk] rhs=f32[kn] result=f32[mn] m=64 n=32 k=48"));
}

TEST(Products, FoldTransposesIntoStrides) {
  EXPECT_THAT(Steps("q = bf16[64,4,32] parameter(0)  k = bf16[32,4,48] parameter(1)"
                    " z = bf16[4,64,48] dot(q, k), lhs_batch_dims={1}, rhs_batch_dims={1},"
                    " lhs_contracting_dims={2}, rhs_contracting_dims={0}"
                    " y = transpose(z), dimensions={1,0,2}"),
              ElementsAre(Has("lhs=bf16[mbk] rhs=bf16[kbn] result=bf16[mbn] batch=4")));
}

TEST(Products, TakeOnlyABiasAlongTheColumns) {
  const std::string biased = absl::StrCat(
      kDot, "b = f32[32] parameter(2)  bs = f32[64,32] broadcast(b), dimensions={1}  y = add(bs, z)");
  EXPECT_THAT(Steps(biased), ElementsAre(Has("bias=f32")));
  EXPECT_THAT(Steps(biased + " r = tuple(y, z)"), Lacks("bias"));
  EXPECT_THAT(Steps(With(With(biased, "f32[32]", "f32[64]"), "dimensions={1}", "dimensions={0}")),
              Lacks("bias"));
}

TEST(Products, StayWhereGeneratedCodeIsBetter) {
  EXPECT_THAT(Steps(With(With(kDot, ",32]", ",1]"), "48", "4096")), ElementsAre("dot"));
  EXPECT_THAT(Steps(With(kDot, "48", "8")), ElementsAre("dot"));
  EXPECT_THAT(Steps(With(With(kDot, "48", "4"), "64", "4096")), ElementsAre("dot"));
  const std::string quantized = With(With(kDot, "w = f32", "w = s8"), "48", "4096");
  EXPECT_THAT(Steps(With(quantized, "64", "8")), ElementsAre("dot"));
  EXPECT_THAT(Steps(quantized), ElementsAre("convert", Has("rhs=f32")));
  EXPECT_THAT(Steps(kDot, {"sm_90a"}, {.gpu_use_libraries = false}), ElementsAre("dot"));
}

TEST(Products, LeaveABatchThatIsTooLargeForTheLibrarysGrid) {
  constexpr std::string_view kBatched =
      "x = f32[65535,32,32] parameter(0)  z = f32[65535,32,32] dot(x, x), lhs_batch_dims={0},"
      " rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}";
  EXPECT_THAT(Steps(kBatched), ElementsAre(Has("batch=65535")));
  EXPECT_THAT(Steps(With(kBatched, "65535", "65536")), ElementsAre("dot"));
}

// An emulated GPU whose libraries are those of another, so that they decline what the static rules allow.
class MislabelledDevice final : public Device {
 public:
  explicit MislabelledDevice(std::string target) : description_{.target = std::move(target)} {}
  std::string_view platform() const override { return "emulator"; }
  const DeviceDescription& description() const override { return description_; }
  MemoryPool& memory(MemorySpace) override { std::abort(); }
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream(StreamPriority) override { std::abort(); }

 private:
  DeviceDescription description_;
};

TEST(Products, FallBackWhereTheDeviceDeclines) {
  static MislabelledDevice amd("emulator64");
  EXPECT_THAT(Steps(kScaledDot, {"sm_90a", &amd}), Contains(Has("lhs=bf16", "result=f32")));
  EXPECT_THAT(Steps(With(kDot, "f32", "c64"), {"sm_90a"}), ElementsAre(Has("lhs=c64")));
  EXPECT_THAT(Steps(With(kDot, "f32", "c64"), {"sm_90a", &amd}),
              AllOf(Lacks("c64"), Contains(Has("lhs=f32"))));
}

TEST(Convolutions, AreCalledAsGradientsWhereTheyAre) {
  const auto steps = [](std::string_view kernel, std::string_view result, std::string_view attributes) {
    return Steps(absl::StrCat("x = bf16[16,9,9,16] parameter(0)  w = bf16[", kernel,
                              "] parameter(1)  y = bf16[", result, "] convolution(x, w), ", attributes));
  };
  EXPECT_THAT(steps("8,3,3,16", "16,9,9,8", "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_o01i->b01f"),
              ElementsAre(Has("kind=forward", "channels_last=1", "padding=1x1")));
  EXPECT_THAT(
      steps("16,3,3,8", "16,17,17,8",
            "window={size=3x3 pad=1_1x1_1 lhs_dilate=2x2 rhs_reversal=1x1}, dim_labels=b01f_i01o->b01f"),
      ElementsAre(Has("kind=backward_data", "strides=2x2")));
  EXPECT_THAT(steps("16,9,9,8", "8,3,3,16", "window={size=9x9 pad=1_1x1_1}, dim_labels=f01b_i01o->f01b"),
              ElementsAre(Has("kind=backward_filter")));
  EXPECT_THAT(
      steps("16,3,3,1", "16,7,7,16", "window={size=3x3}, dim_labels=b01f_o01i->b01f, feature_group_count=16"),
      ElementsAre("convolution"));
}

TEST(LinearAlgebra, RejectsMalformedCalls) {
  for (const std::string_view call :
       {"f32[4,5] custom-call(x), custom_call_target=\"cusolver_potrf_ffi\"",
        "f32[] custom-call(), custom_call_target=\"hipsolver_getrf_ffi\"",
        "s32[4,9] custom-call(x), custom_call_target=\"cu_lu_pivots_to_permutation\""}) {
    Module module = ParseOrDie(absl::StrCat("main { x = f32[4,5] parameter(0)  y = ", call, "}"));
    EXPECT_THAT(Optimize(module, {}, {}, LibraryPasses({"sm_90a"})).message(),
                AnyOf(HasSubstr("cannot take"), HasSubstr("Unsupported dtype f32")));
  }
}

}  // namespace
}  // namespace kiln::gpu
