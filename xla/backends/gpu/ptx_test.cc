#include "xla/backends/gpu/ptx.h"

#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/text.h"

namespace kiln::gpu {
namespace {

using testing::HasSubstr;

std::string AssembledPtx(std::string_view hlo) {
  absl::StatusOr<Module> module = ParseModule(hlo);
  EXPECT_TRUE(module.ok()) << module.status();
  const absl::StatusOr<std::string> ptx = EmitPtx(*module, "sm_90a");
  EXPECT_TRUE(ptx.ok()) << ptx.status();
  const std::string file = testing::TempDir() + "kernels.ptx";
  std::ofstream(file) << *ptx;
  const std::string command =
      absl::StrCat("\"$PTXAS\" --gpu-name sm_90a --warning-as-error -o '", file, ".cubin' '", file, "'");
  EXPECT_EQ(std::system(command.c_str()), 0) << *ptx;
  return *ptx;
}

TEST(PtxTest, ElementwiseFusionIsOneKernel) {
  const std::string ptx = AssembledPtx(R"(
    HloModule biased_tanh
    ENTRY main {
      x = bf16[100,333] parameter(0)
      bias = f32[333] parameter(1)
      wide = f32[100,333] convert(x)
      biases = f32[100,333] broadcast(bias), dimensions={1}
      sum = f32[100,333] add(wide, biases)
      ROOT y = f32[100,333] tanh(sum)
    })");
  EXPECT_THAT(ptx, HasSubstr(".entry kernel_0"));
  EXPECT_THAT(ptx, Not(HasSubstr("kernel_1")));
  EXPECT_THAT(ptx, HasSubstr("st.global"));
}

TEST(PtxTest, RowReductionCombinesAcrossAWarp) {
  const std::string ptx = AssembledPtx(R"(
    HloModule sum_of_exponentials
    add {
      a = f64[] parameter(0)
      b = f64[] parameter(1)
      ROOT sum = f64[] add(a, b)
    }
    ENTRY main {
      x = f64[64,1000] parameter(0)
      terms = f64[64,1000] exponential(x)
      zero = f64[] constant(0)
      ROOT sums = f64[64] reduce(terms, zero), dimensions={1}, to_apply=add
    })");
  EXPECT_THAT(ptx, HasSubstr("shfl.sync.bfly"));
}

}  // namespace
}  // namespace kiln::gpu
