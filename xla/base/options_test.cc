#include "xla/base/options.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

Options Parsed(std::string_view flags) {
  Options options;
  EXPECT_EQ(options.SetAll(flags), absl::OkStatus());
  return options;
}

std::string ErrorOf(std::string_view flags) { return std::string(Options().SetAll(flags).message()); }

TEST(OptionsTest, FollowsXlasSyntax) {
  EXPECT_EQ(Parsed(" --xla_dump_to=a\n--xla_dump_to=b=c ").dump_to, "b=c");
  EXPECT_EQ(Parsed(R"(--xla_dump_to='a \b')").dump_to, R"(a \b)");
  EXPECT_EQ(Parsed(R"(--xla_dump_to="a \"b")").dump_to, R"(a "b)");
  EXPECT_EQ(Parsed("--xla_dump_to=a stop --xla_dump_to=b").dump_to, "a");
  EXPECT_TRUE(Parsed("--xla_cpu_enable_fast_min_max").cpu_enable_fast_min_max);
  EXPECT_FALSE(Parsed("--xla_verify_each_pass=1 --xla_verify_each_pass=FALSE").verify_each_pass);
  EXPECT_EQ(Parsed("--xla_cpu_prefer_vector_width=128").cpu_prefer_vector_width, 128);
}

std::string FileHolding(std::string_view contents) {
  const std::string path = testing::TempDir() + "flags";
  EXPECT_EQ(WriteFile(path, contents, Flush::kNo), absl::OkStatus());
  return path;
}

TEST(OptionsTest, ReadsFilesAsEditorsSaveThem) {
  for (const std::string_view contents : {
           "--xla_dump_to=größe#1\n--xla_cpu_ftz=false\n",
           "\xEF\xBB\xBF--xla_dump_to=größe#1\r\n--xla_cpu_ftz=false\r\n",
           "--xla_dump_to=größe#1\f--xla_cpu_ftz=false\v",
           "\t--xla_dump_to='größe#1'\t--xla_cpu_ftz=false",
           "# Don't --xla_verify_each_pass\n\n--xla_dump_to=größe#1  // Here.\r--xla_cpu_ftz=false # End",
       }) {
    EXPECT_THAT(Parsed(FileHolding(contents)).Changes(),
                ElementsAre(Pair("xla_dump_to", "größe#1"), Pair("xla_cpu_ftz", "false")))
        << contents;
  }
}

TEST(OptionsTest, ErrorsInFilesGiveTheirPlace) {
  const auto error = [](std::string_view contents) { return ErrorOf(FileHolding(contents)); };
  EXPECT_THAT(error("# One\r\n--xla_dump_to=é --xla_dmup_to=a"),
              HasSubstr("flags:2:17: No such compile option"));
  EXPECT_THAT(error("--xla_cpu_ftz\nxla_dump_to=a"), HasSubstr("flags:2:1: a flag starts with two dashes"));
  EXPECT_THAT(error("\n --xla_dump_to='a\n--xla_cpu_ftz"), HasSubstr("flags:2:2: the quote"));
  EXPECT_THAT(error({"\xFF\xFE-\0-\0", 6}),
              HasSubstr("flags:1:4: found a zero byte; the file must be UTF-8"));
  // A file cannot include another, nor itself.
  EXPECT_THAT(error(FileHolding("")), HasSubstr("flags:1:1: a flag starts with two dashes"));
}

TEST(OptionsTest, AcceptsXlasOtherFlags) {
  EXPECT_EQ(ErrorOf("--xla_gpu_autotune_level=0 --xla_cpu_use_thunk_runtime=false"), "");
  EXPECT_FALSE(Parsed("--xla_gpu_enable_fast_min_max").cpu_enable_fast_min_max);
}

TEST(OptionsTest, ExplainsMistakes) {
  EXPECT_EQ(ErrorOf("--xla_dmup_to=a"), "No such compile option: 'xla_dmup_to'; did you mean 'xla_dump_to'?");
  EXPECT_EQ(ErrorOf("--invalid_key=a"), "No such compile option: 'invalid_key'");
  EXPECT_THAT(ErrorOf("--xla_cpu_use_thunk_runtime=yes"), HasSubstr("'yes' is not a valid bool value"));
  EXPECT_THAT(ErrorOf("--xla_cpu_prefer_vector_width=wide"), HasSubstr("'wide' is not a valid int value"));
  EXPECT_THAT(ErrorOf("--xla_cpu_prefer_vector_width 128"), HasSubstr("needs a value"));
  EXPECT_EQ(ErrorOf("--xla_cpu_ftz false"), "write --xla_cpu_ftz=false, with no space");
  EXPECT_THAT(ErrorOf("-xla_dump_to=a"), HasSubstr("two dashes"));
  EXPECT_THAT(ErrorOf("xla_dump_to=a"), HasSubstr("cannot read xla_dump_to=a"));
}

TEST(OptionsTest, HidesOnlyWhatJaxlibRejects) {
  setenv("XLA_FLAGS", "--xla_cpu_matmul_tiling_m_dim=4 --xla_dump_to='a b' --xla_gpu_other", 1);
  setenv("KILN_FLAGS", "--xla_dump_to=c --xla_cpu_max_isa=AVX2", 1);
  ASSERT_EQ(HideFlagsFromJaxlib(), absl::OkStatus());
  EXPECT_STREQ(std::getenv("XLA_FLAGS"), "--xla_dump_to='a b' --xla_gpu_other ");
  EXPECT_THAT(std::getenv("KILN_FLAGS"), HasSubstr("--xla_cpu_matmul_tiling_m_dim=4"));
  EXPECT_EQ(Options::FromEnvironment()->dump_to, "a b");
  EXPECT_EQ(Options::FromEnvironment()->cpu_max_isa, "AVX2");
  unsetenv("XLA_FLAGS");
  unsetenv("KILN_FLAGS");
}

TEST(OptionsTest, TheDocsListEveryFlag) {
  std::vector<std::string> documented, actual;
  const std::string page = ReadFile("docs/flags.md").value();
  for (std::string_view line : absl::StrSplit(page, '\n')) {
    if (line.starts_with("| `xla_")) documented.emplace_back(line);
  }
  for (const FlagDescription& flag : ListFlags()) {
    const std::string fallback = flag.default_value.empty() ? "none" : flag.default_value;
    actual.push_back(absl::StrCat("| `", flag.name, "` | ", flag.type, " | ",
                                  flag.has_effect ? fallback + " | " : "", flag.help, " |"));
  }
  EXPECT_THAT(documented, testing::UnorderedElementsAreArray(actual));
}

}  // namespace
}  // namespace kiln
