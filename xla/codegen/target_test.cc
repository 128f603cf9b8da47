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

TEST(HostTargetTest, BadValuesNameTheGoodOnes) {
  EXPECT_THAT(HostTarget({.cpu_max_isa = "AVX3"}).status().message(), HasSubstr("AVX2, AVX512"));
  EXPECT_THAT(HostTarget({.cpu_prefer_vector_width = 100}).status().message(), HasSubstr("128, 256, 512"));
}

}  // namespace
}  // namespace kiln
