#include "xla/passes/pass_manager.h"

#include <filesystem>
#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/testing.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;

absl::StatusOr<bool> Apply(Opcode opcode, Module& module) {
  Value& result = module.entry->results[0];
  result = Builder(module.entry.get()).Unary(opcode, result);
  return true;
}
absl::StatusOr<bool> Negate(Module& module) { return Apply(Opcode::kNegate, module); }
absl::StatusOr<bool> Abs(Module& module) { return Apply(Opcode::kAbs, module); }
absl::StatusOr<bool> NegateTwiceAtMost(Module& module) {
  return module.entry->instructions.size() < 3 ? Negate(module) : false;
}
absl::StatusOr<bool> Break(Module& module) {
  module.entry->results[0]->shapes[0].dimensions = {5};
  return true;
}

std::string Outcome(const std::vector<Pass>& pipeline, const Options& options = {}, std::string name = "m") {
  Module module = ParseOrDie("main { x = f32[] parameter(0) }");
  const absl::StatusOr<Dumper> dumper = Dumper::Create(options, name);
  const absl::Status status = dumper.ok() ? RunPipeline(pipeline, module, options, *dumper) : dumper.status();
  return status.ok() ? Formula(*module.entry) : std::string(status.message());
}

TEST(PassManagerTest, RepeatsAGroupUntilItIsStableOrOutOfRounds) {
  EXPECT_EQ(Outcome({UntilStable(9, {Optimization("a", NegateTwiceAtMost)})}), "negate(negate(p0))");
  EXPECT_EQ(Outcome({UntilStable(2, {Optimization("a", Negate), Optimization("b", Abs)})}),
            "abs(negate(abs(negate(p0))))");
}

TEST(PassManagerTest, FlagsTurnOffOptimizationsButNotLowerings) {
  const std::vector<Pass> pipeline = {Optimization("a", Negate), Optimization("ab", Negate),
                                      Lowering("c", Abs)};
  EXPECT_EQ(Outcome(pipeline, {.disable_hlo_passes = "ab,c,rematerialization"}), "abs(negate(p0))");
  EXPECT_EQ(Outcome(pipeline, {.enable_hlo_passes_only = "b"}), "abs(p0)");
}

TEST(PassManagerTest, NamesThePassThatBreaksAModule) {
  const std::vector<Pass> pipeline = {Optimization("a", Negate), Optimization("culprit", Break)};
  EXPECT_THAT(Outcome(pipeline), HasSubstr("invalid HLO after the pipeline"));
  EXPECT_THAT(Outcome(pipeline, {.verify_each_pass = true}), HasSubstr("invalid HLO after culprit"));
}

TEST(PassManagerTest, DumpsChosenModulesAndPassesInsideTheFolder) {
  const std::filesystem::path folder = testing::TempDir() + "/pass_manager_dumps";
  std::filesystem::remove_all(folder);
  const Options options = {.dump_to = folder / "inner", .dump_hlo_pass_re = "^b", .dump_hlo_module_re = "f$"};
  const std::vector<Pass> pipeline = {Optimization("a", Negate), Optimization("b", Abs)};
  EXPECT_EQ(Outcome(pipeline, options, "/../f"), "abs(negate(p0))");
  EXPECT_EQ(Outcome(pipeline, options, "g"), "abs(negate(p0))");
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.insert(entry.path().lexically_relative(folder));
  }
  EXPECT_THAT(files, ElementsAre(MatchesRegex(R"(inner/module_[0-9]+\._\.\._f\.0001\.after_b\.txt)"),
                                 ContainsRegex("^inner/.*after_optimizations.txt"),
                                 ContainsRegex("^inner/.*before_optimizations.txt"),
                                 ContainsRegex("^inner/.*pass_times.txt")));
}

TEST(PassManagerTest, RejectsABadPattern) {
  EXPECT_THAT(Outcome({}, {.dump_hlo_pass_re = "("}),
              HasSubstr("--xla_dump_hlo_pass_re: \"(\" is not a valid"));
}

}  // namespace
}  // namespace kiln
