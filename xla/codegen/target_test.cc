#include "xla/codegen/target.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using testing::HasSubstr;

TEST(HostTargetTest, HonoursTheInstructionSetCap) {
  const Target target = HostTarget({.cpu_max_isa = "sse4_2"}).value();
  EXPECT_THAT(target.features, testing::ElementsAre("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"));
  EXPECT_EQ(target.vector_bytes, 16);
  EXPECT_FALSE(target.element_features.fused_multiply_add);
}

TEST(HostTargetTest, ANarrowerWidthKeepsTheFeatures) {
  const Target narrow = HostTarget({.cpu_prefer_vector_width = 128}).value();
  EXPECT_EQ(narrow.vector_bytes, 16);
  EXPECT_EQ(narrow.features, HostTarget({}).value().features);
}

TEST(CpuTargetTest, NamedTargetsOweNothingToTheHost) {
  EXPECT_THAT(CpuTarget("x86-64-v3", {}).value().features,
              testing::ElementsAre("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "fma",
                                   "f16c", "bmi", "bmi2", "lzcnt"));
  const Target v4 = CpuTarget("x86-64-v4", {}).value();
  EXPECT_EQ(v4.features.back(), "avx512vl");
  EXPECT_EQ(v4.vector_bytes, 64);
  EXPECT_THAT(CpuTarget("aarch64", {}).value().features, testing::ElementsAre("neon"));
  EXPECT_THAT(CpuTarget("x86-64-v9", {}).status().message(), HasSubstr("'x86-64-v9'"));
}

TEST(HostTargetTest, BadValuesNameTheGoodOnes) {
  EXPECT_THAT(HostTarget({.cpu_max_isa = "AVX3"}).status().message(), HasSubstr("AVX2, AVX512"));
  EXPECT_THAT(HostTarget({.cpu_prefer_vector_width = 100}).status().message(), HasSubstr("128, 256, 512"));
}

}  // namespace
}  // namespace kiln
