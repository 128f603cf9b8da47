#include <array>
#include <cmath>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/builder.h"
#include "kiln/kiln.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/format/bundle.h"
#include "xla/runtime/platforms.h"

namespace kiln::api {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kSquare[] = "main { x = f32[3] parameter(0)  y = multiply(x, x) }";

Artifact Compiled(std::string_view text, const CompileOptions& options = {}) {
  return Artifact::Compile(Module::Parse(text).value(), options).value();
}

std::vector<float> Apply(const Executable& executable, const std::vector<float>& x) {
  std::vector<float> y(x.size());
  EXPECT_EQ(executable.Run({In(x)}, {Out(y)}), absl::OkStatus());
  return y;
}

// The artifact as another release would have left it.
Artifact Outdated(const Artifact& artifact) {
  const std::string path = testing::TempDir() + "/outdated.kiln";
  EXPECT_TRUE(artifact.Save(path).ok());
  format::Bundle bundle = format::ReadBundle(path).value();
  for (format::Variant& variant : bundle.variants) ++variant.code_version;
  return Artifact::Parse(std::string(SerializeBundle(bundle))).value();
}

TEST(ApiTest, BuildsCompilesSavesAndRuns) {
  Builder builder("layer");
  const Builder::Value x = builder.Parameter("f32", {2, 2});
  const Builder::Value product =
      builder.Dot(x, 1, builder.Constant(std::array{0.1f, 0.f, 0.f, -2.f}, {2, 2}), 0);
  const Builder::Value shifted =
      builder.Operation("add", {product, builder.Broadcast(builder.Scalar(1.f), "f32", {2, 2})});
  const absl::StatusOr<Module> module =
      builder.Build({product, builder.Reduce("maximum", shifted, -INFINITY, {0})});
  ASSERT_TRUE(module.ok()) << module.status();
  EXPECT_THAT(module->text(), HasSubstr("dot("));

  const std::string path = testing::TempDir() + "/layer.kiln";
  ASSERT_TRUE(Artifact::Compile(*module).value().Save(path).ok());
  const Artifact artifact = Artifact::Open(path).value();
  EXPECT_THAT(artifact.parameters().at(0).dimensions, ElementsAre(2, 2));
  std::array<float, 4> y;
  std::array<float, 2> largest;
  ASSERT_EQ(artifact.Load().value().Run({In(std::array{1.f, 2.f, 10.f, 4.f})}, {Out(y), Out(largest)}),
            absl::OkStatus());
  EXPECT_THAT(y, ElementsAre(0.1f, -4, 1, -8));
  EXPECT_THAT(largest, ElementsAre(2, -3));
}

TEST(ApiTest, BuildsALoop) {
  Builder builder, condition = builder.Nested(), body = builder.Nested();
  const Builder::Value is_small =
      condition.Operation("compare", {condition.Parameter("s32", {}), condition.Scalar(100)}, "direction=LT");
  const Builder::Value tripled = body.Operation("multiply", {body.Parameter("s32", {}), body.Scalar(3)});
  const std::string regions = absl::StrCat("condition=", builder.Define(condition, {is_small}),
                                           ", body=", builder.Define(body, {tripled}));
  const Module module =
      builder.Build({builder.Operation("while", {builder.Parameter("s32", {})}, regions)}).value();
  std::array<int32_t, 1> y;
  ASSERT_TRUE(Artifact::Compile(module).value().Load().value().Run({In(std::array{2})}, {Out(y)}).ok());
  EXPECT_EQ(y[0], 162);
}

TEST(ApiTest, MistakesAreStatuses) {
  EXPECT_THAT(Module::Parse("main { x = nonesuch() }", "a.hlo").status().message(), HasSubstr("a.hlo:1:"));
  const Module module = Module::Parse(kSquare).value();
  EXPECT_THAT(Artifact::Compile(module, {.targets = {"z80"}}).status().message(),
              HasSubstr("no target named 'z80'"));
  EXPECT_THAT(Artifact::Compile(module, {.flags = {"xla_cpu_ftz"}}).status().message(),
              HasSubstr("NAME=VALUE"));
  EXPECT_EQ(Artifact::Open("missing.kiln").status().code(), absl::StatusCode::kNotFound);

  const Executable executable = Compiled(kSquare).Load().value();
  std::vector<float> y(4);
  EXPECT_THAT(executable.Run({In(std::array{1, 2, 3})}, {}).message(),
              HasSubstr("12 bytes of f32, not 12 of s32"));
  EXPECT_THAT(executable.Run({In(y)}, {}).message(), HasSubstr("not 16 of f32"));
  EXPECT_THAT(executable.Run({Input{"f32", y.data(), 12}}, {}).message(), HasSubstr("has 1 results, not 0"));
  EXPECT_THAT(executable.Run({Input{"f32", nullptr, 12}}, {}).message(), HasSubstr("argument 0 is null"));
  EXPECT_THAT(executable.Run({Input{"f32", reinterpret_cast<char*>(y.data()) + 1, 12}}, {}).message(),
              HasSubstr("not aligned"));
}

TEST(ApiTest, PicksTheBestTargetOrTheOneAskedFor) {
  if (!HostHasCpuFeature("avx2")) GTEST_SKIP();
  const Artifact artifact = Compiled(kSquare, {{"emulator", "aarch64", "x86-64-v3", "x86-64-v4"}});
  const Executable best = artifact.Load().value();
  EXPECT_EQ(best.target(), HostHasCpuFeature("avx512vl") ? "x86-64-v4" : "x86-64-v3");
  EXPECT_EQ(best.warning(), "");
  for (const std::string target : {"x86-64-v3", "emulator", "emulator64"}) {
    const Executable executable = artifact.Load({target}).value();
    EXPECT_EQ(executable.target(), target);
    EXPECT_EQ(executable.warning().empty(), target != "emulator64");
    EXPECT_THAT(Apply(executable, {1, 2, 3}), ElementsAre(1, 4, 9));
  }
}

TEST(ApiTest, CompilesAgainForAnotherProcessor) {
  const Executable executable = Compiled(kSquare, {{"aarch64"}}).Load().value();
  EXPECT_THAT(executable.warning(), AllOf(HasSubstr("neon"), HasSubstr("kiln upgrade FILE --target host")));
  EXPECT_THAT(Apply(executable, {1, 2, 3}), ElementsAre(1, 4, 9));
}

TEST(ApiTest, CompilesAgainWithTheEmbeddedFlags) {
  const auto square_of_tiny = [](const CompileOptions& options) {
    const Executable executable = Outdated(Compiled(kSquare, options)).Load().value();
    EXPECT_THAT(executable.warning(), HasSubstr("later release"));
    return Apply(executable, {0x1p-70f, 0, 0})[0];
  };
  EXPECT_EQ(square_of_tiny({}), 0);
  EXPECT_EQ(square_of_tiny({.flags = {"xla_cpu_ftz=false"}}), 0x1p-140f);
}

TEST(ApiTest, UpdatesADonorInPlace) {
  const Executable executable =
      Compiled(absl::StrCat("HloModule m, input_output_alias={ {}: (0, {}, may-alias) }\n", kSquare))
          .Load()
          .value();
  ASSERT_EQ(KilnExecutableDonor(executable.get(), 0), 0);
  std::vector<float> x = {1, 2, 3};
  EXPECT_THAT(Apply(executable, x), ElementsAre(1, 4, 9));
  ASSERT_TRUE(executable.Run({In(x)}, {Out(x)}).ok());
  EXPECT_THAT(x, ElementsAre(1, 4, 9));
}

TEST(ApiTest, RunsInAGpusOwnMemory) {
  const Executable executable = Compiled(kSquare, {{"emulator"}}).Load().value();
  Device& gpu = *OpenDevice("emulator", 0).value();
  const DeviceMemory x = gpu.memory().Allocate(12).value(), y = gpu.memory().Allocate(12).value();
  const std::unique_ptr<Stream> stream = gpu.CreateStream().value();
  std::array values = {1.f, 2.f, 3.f};
  ASSERT_TRUE(stream->Copy(values.data(), x.get(), 12).ok() && stream->Synchronize().ok());
  void* const addresses[] = {x.get(), y.get()};
  ASSERT_EQ(KilnExecutableRunOnDevice(executable.get(), addresses, 1, addresses + 1, 1), nullptr);
  ASSERT_TRUE(stream->Copy(y.get(), values.data(), 12).ok() && stream->Synchronize().ok());
  EXPECT_THAT(values, ElementsAre(1, 4, 9));
}

TEST(ApiTest, RunsOnManyThreads) {
  for (const std::string target : {"host", "emulator"}) {
    const Executable executable = Compiled(kSquare, {{target}}).Load().value();
    std::vector<std::jthread> threads;
    for (const float x : {1.f, 2.f, 3.f}) {
      threads.emplace_back([&, x] {
        for (int i = 0; i < 20; ++i) EXPECT_THAT(Apply(executable, {x, 0, -x}), ElementsAre(x * x, 0, x * x));
      });
    }
  }
}

}  // namespace
}  // namespace kiln::api
