#include "xla/backends/cpu/onednn_selection.h"

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "xla/hlo/text.h"
#include "xla/hlo/verifier.h"

namespace kiln::cpu {
namespace {

bool Selects(std::string_view type, std::string_view result, int size, bool has_amx,
             const Options& options = {}) {
  Module module = ParseModule(absl::StrFormat(R"(HloModule m
      ENTRY main {
        x = %1$s[%3$d,%3$d] parameter(0)
        ROOT y = %2$s[%3$d,%3$d] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      })",
                                              type, result, size))
                      .value();
  EXPECT_EQ(SelectOneDnn(module, options, {.has_amx = has_amx}, /*threads=*/2), absl::OkStatus());
  EXPECT_EQ(Verify(module), absl::OkStatus());
  return ToText(module).find(kOneDnnTarget) != std::string::npos;
}

TEST(OneDnnSelectionTest, TheDefaultIsLargeNarrowProductsOnAmx) {
  for (const auto& [type, result] : {std::pair("bf16", "bf16"), std::pair("s8", "s32")}) {
    const bool is_accepted = Selects(type, result, 512, /*has_amx=*/false, {.cpu_use_onednn = true});
    EXPECT_EQ(Selects(type, result, 512, /*has_amx=*/true), is_accepted);
    EXPECT_FALSE(Selects(type, result, 512, /*has_amx=*/false));
    EXPECT_FALSE(Selects(type, result, 64, /*has_amx=*/true));
    EXPECT_FALSE(Selects(type, result, 512, /*has_amx=*/true, {.cpu_use_onednn = false}));
  }
  EXPECT_FALSE(Selects("f32", "f32", 512, /*has_amx=*/true));
  EXPECT_TRUE(Selects("f32", "f32", 64, /*has_amx=*/false, {.cpu_use_onednn = true}));
}

}  // namespace
}  // namespace kiln::cpu
