// Runs seeded random programs as generated code, and compares their results with the reference evaluator's.
// For a longer run: bazel run //tests:random_programs_test -- --first_seed=1000 --seed_count=20000
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gtest/gtest.h"
#include "xla/client/compiler.h"
#include "xla/hlo/text.h"
#include "xla/testing/differential.h"

namespace kiln {
namespace {

uint64_t first_seed = 0;
uint64_t seed_count = 600;

// Works in a process of its own, so that a crash or a hang is a fault that can be shrunk like any other.
std::optional<std::string> Isolated(absl::FunctionRef<std::optional<std::string>()> find_fault) {
  constexpr unsigned kHangSeconds = 120;
  int channel[2];
  PCHECK(pipe(channel) == 0);
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child == 0) {
    dup2(channel[1], STDERR_FILENO);
    alarm(kHangSeconds);
    const std::optional<std::string> fault = find_fault();
    if (fault) std::fputs(fault->c_str(), stderr);
    _exit(fault.has_value());
  }
  close(channel[1]);
  std::string output;
  char buffer[4096];
  for (ssize_t size; (size = read(channel[0], buffer, sizeof buffer)) > 0;) output.append(buffer, size);
  close(channel[0]);
  int status = 0;
  PCHECK(waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status)) return absl::StrCat(strsignal(WTERMSIG(status)), ": ", output);
  return status == 0 ? std::nullopt : std::optional(output);
}

// Every third program is compiled for AVX2, and every seventh without the passes that only optimise.
Options OptionsFor(uint64_t seed) {
  Options options = *Options::FromEnvironment();
  options.allow_excess_precision = false;  // The evaluator rounds after every operation.
  if (seed % 3 == 2) options.cpu_max_isa = "AVX2";
  if (seed % 7 == 6) options.enable_hlo_passes_only = "dce";
  return options;
}

void CheckProgram(uint64_t seed, const Options& options, const std::string& target) {
  const auto run = [&](Module& module, LiteralSpan arguments) {
    return client::CompileAndRun(ToText(module), arguments, options, {.target = target});
  };
  const auto check = [&](const TestProgram& program) {
    return Isolated([&] { return FindDifference(program, run); });
  };
  if (const std::optional<std::string> report = CheckAndShrink(MakeRandomProgram(seed), check)) {
    std::string flags;
    for (const auto& [name, value] : options.Changes()) absl::StrAppend(&flags, " --", name, "=", value);
    ADD_FAILURE() << "seed " << seed << ", --target " << target << flags << "\n" << *report;
  }
}

TEST(RandomProgramsTest, CpuCodeAgreesWithTheEvaluator) {
  for (uint64_t seed = first_seed; seed < first_seed + seed_count; ++seed) {
    CheckProgram(seed, OptionsFor(seed), "host");
  }
}

TEST(RandomProgramsTest, GpuCodeAgreesWithTheEvaluator) {
  for (uint64_t seed = first_seed; seed < first_seed + seed_count / 2; ++seed) {
    Options options = OptionsFor(seed);
    // The programs are small, so otherwise each would be one block.
    if (seed % 2 == 1) options.disable_hlo_passes = "gather-into-blocks";
    options.gpu_use_libraries = seed % 5 != 4;
    options.gpu_deterministic_ops = true;  // The evaluator applies a scatter's updates in order.
    CheckProgram(seed, options, seed % 3 == 2 ? "emulator64" : "emulator");
  }
}

bool ReadFlag(std::string_view argument, std::string_view prefix, uint64_t& value) {
  return absl::ConsumePrefix(&argument, prefix) && absl::SimpleAtoi(argument, &value);
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (int i = 1; i < argc; ++i) {
    QCHECK(kiln::ReadFlag(argv[i], "--first_seed=", kiln::first_seed) ||
           kiln::ReadFlag(argv[i], "--seed_count=", kiln::seed_count))
        << "expected --first_seed=N or --seed_count=N, not " << argv[i];
  }
  return RUN_ALL_TESTS();
}
