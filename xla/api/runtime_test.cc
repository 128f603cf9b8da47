// The interface without its compiler.
#include <array>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/kiln.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/format/bundle.h"

namespace kiln::api {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// If this fails because the runtime has changed, raise format::kOldestCodeVersion and add a sample.
TEST(RuntimeTest, RunsTheSampleOfThisVersion) {
  if (!HostHasCpuFeature("avx2")) GTEST_SKIP();
  const absl::StatusOr<Executable> executable =
      Artifact::Open("xla/api/testdata/version_2.kiln").value().Load();
  ASSERT_TRUE(executable.ok()) << executable.status();
  EXPECT_EQ(executable->target(), "x86-64-v3");
  const std::array<float, 6> x = {0, 1, 2, 3, 4, 5};
  const std::array<float, 4> b = {-3, 0, 0, 1};
  std::array<float, 8> y;
  std::array<float, 1> sum;
  ASSERT_EQ(executable->Run({In(x), In(b)}, {Out(y), Out(sum)}), absl::OkStatus());
  EXPECT_THAT(y, ElementsAre(0, 2.875, 3.25, 4.625, 4, 8.5, 10, 12.5));
  EXPECT_EQ(sum[0], 15);
}

TEST(RuntimeTest, RefusesAProgramThatNeedsMoreThanItsSignatureSays) {
  format::Bundle bundle = format::ReadBundle("xla/api/testdata/version_2.kiln").value();
  bundle.signature.results[0].shape.dimensions = {1};
  EXPECT_THAT(Artifact::Parse(std::string(SerializeBundle(bundle))).value().Load().status().message(),
              HasSubstr("other parameters or results than it lists"));
}

TEST(RuntimeTest, RefusesAnEarlierVersionAndNamesTheCure) {
  const Artifact artifact = Artifact::Open("xla/api/testdata/version_1.kiln").value();
  EXPECT_THAT(artifact.results().at(0).dimensions, ElementsAre(2, 4));
  EXPECT_THAT(artifact.Load().status().message(),
              AllOf(HasSubstr("earlier release"), HasSubstr("`kiln upgrade FILE`")));
}

TEST(RuntimeTest, RefusesAnotherProcessorsCodeAndNamesTheCure) {
  const Artifact artifact = Artifact::Open("xla/api/testdata/version_2.kiln").value();
  EXPECT_THAT(artifact.Load({"aarch64"}).status().message(), HasSubstr("neon"));
  EXPECT_THAT(artifact.Load({"x86-64-v4"}).status().message(),
              HasSubstr("`kiln upgrade FILE --target x86-64-v4`"));
}

}  // namespace
}  // namespace kiln::api
