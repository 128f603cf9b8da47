#include "xla/runtime/artifact.h"

#include "gtest/gtest.h"
#include "xla/base/limits.h"
#include "xla/runtime/format/bundle.h"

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
}

TEST(ArtifactTest, KeepsNamesThatAreNotUtf8) {
  Artifact artifact = Sample();
  artifact.program.set_name("caf\xe9");
  artifact.program.add_thunks()->set_origin("caf\xe9.py:3");
  EXPECT_EQ(Artifact::Deserialize(artifact.Serialize()).value().program.thunks(0).origin(), "caf\xe9.py:3");
}

TEST(ArtifactTest, KeepsBranchesThatNestAsDeeplyAsAllowed) {
  Artifact artifact = Sample();
  proto::Thunk* thunk = artifact.program.add_thunks();
  for (int i = 0; i < kMaxRegionDepth; ++i)
    thunk = thunk->mutable_conditional()->add_branches()->add_thunks();
  EXPECT_EQ(Artifact::Deserialize(artifact.Serialize()).status(), absl::OkStatus());
}

TEST(ArtifactTest, GivesOnlyTheSourceOfAnotherRelease) {
  format::Bundle bundle = Sample().ToBundle().value();
  ++bundle.variants[0].code_version;
  const std::string bytes(format::SerializeBundle(bundle));
  EXPECT_EQ(Artifact::Deserialize(bytes).status().code(), absl::StatusCode::kFailedPrecondition);
  EXPECT_EQ(Artifact::SourceOf(bytes).value(), Sample().source);
}

}  // namespace
}  // namespace kiln
