#include "xla/runtime/format/bundle.h"

#include <filesystem>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln::format {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

Literal Weights(int64_t count) {
  Literal weights({ElementType::kF32, {count}});
  for (int64_t i = 0; i < count; ++i) weights.SetDouble(i, 1.0 / static_cast<double>(i + 3));
  return weights;
}

Bundle Sample() {
  return {{"sample", {{"x", {ElementType::kF32, {2, 3}}}}, {{"y", {ElementType::kPred, {}}}}, "{}"},
          {{.target = "x86-64-v3",
            .source = absl::Cord("HloModule sample"),
            .flags = {{"xla_cpu_ftz", "false"}},
            .program = absl::Cord("thunks"),
            .objects = {absl::Cord("first"), absl::Cord()},
            .constants = {Weights(5), Literal({ElementType::kS8, {0, 3}})}}}};
}

fs::path EmptyFolder() {
  fs::path folder =
      fs::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
  fs::remove_all(folder);
  fs::create_directories(folder);
  return folder;
}

TEST(BundleTest, SurvivesSerialisation) {
  const absl::StatusOr<Bundle> bundle = ParseBundle(std::string(SerializeBundle(Sample())));
  ASSERT_TRUE(bundle.ok()) << bundle.status();
  EXPECT_EQ(bundle->signature.name, "sample");
  EXPECT_EQ(bundle->signature.metadata, "{}");
  EXPECT_EQ(bundle->signature.parameters.at(0).name, "x");
  EXPECT_EQ(bundle->signature.parameters.at(0).shape.ToString(), "f32[2,3]");
  EXPECT_EQ(bundle->signature.results.at(0).shape.ToString(), "pred[]");
  const Variant actual = bundle->variants.at(0), expected = Sample().variants[0];
  EXPECT_EQ(actual.target, expected.target);
  EXPECT_EQ(actual.source, expected.source);
  EXPECT_EQ(actual.flags, expected.flags);
  EXPECT_EQ(actual.program, expected.program);
  EXPECT_EQ(actual.objects, expected.objects);
  EXPECT_TRUE(actual.constants == expected.constants);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(actual.constants[0].bytes().data()) % 64, 0);
}

TEST(BundleTest, StoresWeightsOnceForAllVariantsAndSources) {
  Bundle bundle = Sample();
  bundle.variants.resize(3, bundle.variants[0]);
  size_t prefix = 0;
  for (Variant& variant : bundle.variants) {
    const Literal& weights = variant.constants.emplace_back(Weights(25000));
    variant.source = std::string(prefix += 37, 'a');
    variant.source.Append({reinterpret_cast<const char*>(weights.bytes().data()), weights.bytes().size()});
    variant.source.Append("the end");
  }
  const std::string bytes(SerializeBundle(bundle));
  EXPECT_LT(bytes.size(), 102000);
  const absl::StatusOr<Bundle> parsed = ParseBundle(bytes);
  ASSERT_TRUE(parsed.ok()) << parsed.status();
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(parsed->variants[i].source == bundle.variants[i].source);
    EXPECT_TRUE(parsed->variants[i].constants == bundle.variants[i].constants);
  }
}

TEST(BundleTest, RejectsEveryTruncationAndEveryFlippedBit) {
  const std::string bytes(SerializeBundle(Sample()));
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_FALSE(ParseBundle(bytes.substr(0, i)).ok()) << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string changed = bytes;
      changed[i] = static_cast<char>(changed[i] ^ 1 << bit);
      EXPECT_FALSE(ParseBundle(changed).ok()) << i;
    }
  }
  EXPECT_THAT(ParseBundle(bytes.substr(0, 100)).status().message(),
              HasSubstr("has 100 bytes, and should have"));
}

TEST(BundleTest, NamesALaterVersion) {
  std::string bytes(SerializeBundle(Sample()));
  bytes[8] = 99;
  EXPECT_THAT(ParseBundle(bytes).status().message(), HasSubstr("format version 99"));
}

TEST(BundleTest, ConstantsOutliveTheFileThatIsReplaced) {
  const std::string path = EmptyFolder() / "a.kiln";
  ASSERT_TRUE(WriteBundle(Sample(), path).ok());
  const Literal mapped = ReadBundle(path).value().variants[0].constants[0];
  Bundle other = Sample();
  other.variants[0].constants[0] = Literal({ElementType::kF32, {5}});
  ASSERT_TRUE(WriteBundle(other, path).ok());
  EXPECT_TRUE(mapped == Weights(5));
  EXPECT_TRUE(ReadBundle(path).value().variants[0].constants == other.variants[0].constants);
}

TEST(BundleTest, RefusesToCopyASectionWithoutEnd) {
  Bundle bundle = Sample();
  bundle.variants[0].objects.resize(1000, CordOf(std::string(10000, 'x')));
  EXPECT_THAT(ParseBundle(std::string(SerializeBundle(bundle))).status().message(),
              HasSubstr("repeats its sections too often"));
}

}  // namespace
}  // namespace kiln::format
