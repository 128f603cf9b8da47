#include "xla/runtime/artifact.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

Artifact Sample() {
  Artifact artifact{
      .objects = {"first", ""},
      .constants = {Literal::Scalar(ElementType::kF64, 0.1), Literal({ElementType::kS8, {0, 3}})},
      .source = "HloModule sample"};
  artifact.program.set_name("sample");
  return artifact;
}

TEST(ArtifactTest, SurvivesSerialisation) {
  const std::string bytes = Sample().Serialize();
  const absl::StatusOr<Artifact> artifact = Artifact::Deserialize(bytes);
  ASSERT_TRUE(artifact.ok()) << artifact.status();
  EXPECT_EQ(artifact->program.name(), "sample");
  EXPECT_EQ(artifact->objects, Sample().objects);
  EXPECT_TRUE(artifact->constants == Sample().constants);
  EXPECT_EQ(artifact->source, Sample().source);
  EXPECT_EQ(bytes.find(BytesOf(Sample().constants[0])) % 64, 0);
}

TEST(ArtifactTest, RejectsEveryTruncationAndEveryChangedByte) {
  const std::string bytes = Sample().Serialize();
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 0x10;
    EXPECT_FALSE(Artifact::Deserialize(changed).ok()) << i;
    EXPECT_FALSE(Artifact::Deserialize(bytes.substr(0, i)).ok()) << i;
  }
}

TEST(ArtifactTest, NamesAnUnknownVersion) {
  std::string bytes = Sample().Serialize();
  bytes[8] = 2;
  EXPECT_THAT(Artifact::Deserialize(bytes).status().message(), testing::HasSubstr("format version 2"));
}

}  // namespace
}  // namespace kiln
