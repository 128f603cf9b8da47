// Runs seeded random programs as generated code, and compares their results with the reference evaluator's.
// docs/testing.md says how to run more of them.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/client/program.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/text.h"
#include "xla/testing/differential.h"
#include "xla/testing/isolation.h"
#include "xla/testing/random.h"
#include "xla/tools/array_files.h"

namespace kiln {
namespace {

// The flags.
uint64_t first_seed = 0, seed_count = 240;
uint64_t most_failures = 5;  // Each takes a while to shrink.

// Programs share a process in batches, which saves starting one, and hands each the memory and the cached
// kernels that those before it left behind.
constexpr uint64_t kBatchSize = 10;

// What a process chooses once. Any 60 batches in a row have every combination.
struct Environment {
  explicit Environment(uint64_t seed) {
    constexpr int kThreads[] = {1, 2, 7};
    constexpr std::string_view kChecks[] = {"", "1", "",
                                            "start"};  // Guard pages hide faults in packing the arena.
    const uint64_t batch = seed / kBatchSize;
    threads = kThreads[batch % 3];
    checks = kChecks[batch % 4];
    is_avx2 = batch % 5 == 4;
  }

  std::vector<std::pair<std::string, std::string>> Variables() const {
    std::vector<std::pair<std::string, std::string>> variables = {
        {"KILN_NUM_THREADS", absl::StrCat(threads)}};
    if (!checks.empty()) variables.emplace_back("KILN_CHECKED", checks);
    if (is_avx2) variables.emplace_back("KILN_FLAGS", "--xla_cpu_max_isa=AVX2");  // Of FFTs and sorts too.
    return variables;
  }

  std::optional<std::string> Run(absl::FunctionRef<std::optional<std::string>()> find_fault) const {
    return Isolated([&] {
      for (const auto& [name, value] : Variables()) setenv(name.c_str(), value.c_str(), /*replace=*/1);
      return find_fault();
    });
  }

  int threads;
  std::string_view checks;
  bool is_avx2;
};

// One way to compile a program.
struct Way {
  std::string target;
  Options options;
};

// Whether the order in which a scatter applies its updates can show.
bool Overwrites(const Module& module) {
  bool overwrites = false;
  ForEachComputation(*module.entry, [&](const Computation& computation) {
    for (const auto& each : computation.instructions) {
      overwrites |= each->opcode == Opcode::kScatter && !each->get<Indexing>().unique_indices &&
                    each->regions[0]->results[0]->opcode == Opcode::kParameter;
    }
  });
  return overwrites;
}

// The CPU as a user gets it, the CPU with other flags, and a GPU.
std::vector<Way> WaysToCompile(uint64_t seed, const TestProgram& program) {
  constexpr std::string_view kPassesOff = "--xla_enable_hlo_passes_only=none";
  constexpr std::string_view kRareFlags[] = {
      "--xla_cpu_max_isa=SSE4_2",
      "--xla_cpu_prefer_vector_width=128",
      "--xla_cpu_prefer_vector_width=256",
      "--xla_cpu_enable_mlir_tiling_and_fusion=false",
      "--xla_cpu_enable_concurrency_optimized_scheduler",
      ("--xla_cpu_enable_custom_matmul_tiling --xla_cpu_matmul_tiling_m_dim=7 "
       "--xla_cpu_matmul_tiling_k_dim=20"),
      "--xla_cpu_ftz=false --xla_backend_optimization_level=0",
  };
  Random random(~seed);
  const bool is_capped = Environment(seed).is_avx2;
  Options usual;
  usual.allow_excess_precision = program.allows_excess_precision;
  if (is_capped) usual.cpu_max_isa = "AVX2";

  Options other = usual;
  const bool is_off = random.OneIn(2), is_rare = random.OneIn(3) || (is_capped && !is_off);
  if (is_off) CHECK_OK(other.SetAll(kPassesOff));
  if (random.OneIn(4) || (!is_off && !is_rare)) other.cpu_max_isa = "AVX2";
  if (is_rare) CHECK_OK(other.SetAll(random.Among(kRareFlags)));

  Options gpu = {.allow_excess_precision = program.allows_excess_precision};
  if (random.OneIn(8)) CHECK_OK(gpu.SetAll(kPassesOff));
  if (random.OneIn(2)) gpu.disable_hlo_passes = "gather-into-blocks";  // Or most programs would be one block.
  gpu.gpu_use_libraries = !random.OneIn(4);
  gpu.gpu_deterministic_ops = random.OneIn(4) || Overwrites(program.module);
  return {{"host", usual}, {"host", other}, {random.OneIn(3) ? "emulator64" : "emulator", gpu}};
}

// Runs the program once, and checks that the arguments which it does not take over stay as they were.
absl::StatusOr<Literals> RunOnce(client::Program& program, client::Device& device, LiteralSpan arguments) {
  std::vector<std::unique_ptr<client::Buffer>> buffers;
  std::vector<client::Buffer*> pointers;
  for (const Literal& argument : arguments) {
    KILN_ASSIGN_OR_RETURN(buffers.emplace_back(),
                          client::Buffer::CopyOf({argument.shape(), argument.bytes().data()}, device));
    pointers.push_back(buffers.back().get());
  }
  KILN_ASSIGN_OR_RETURN(const client::Execution execution,
                        program.Execute(device, pointers, {.may_be_asynchronous = false}));
  KILN_RETURN_IF_ERROR(execution.done.Wait());
  for (size_t i = 0; i < arguments.size(); ++i) {
    KILN_REQUIRE(buffers[i]->IsDeleted() || *buffers[i]->ToLiteral() == arguments[i], "argument ", i,
                 " changed");
  }
  Literals results;
  for (const auto& result : execution.results) {
    KILN_ASSIGN_OR_RETURN(results.emplace_back(), result->ToLiteral());
  }
  return results;
}

std::optional<std::string> FindFault(const Reference& reference, const Way& way) {
  return reference.FindDifference([&](Module& module, LiteralSpan arguments) -> absl::StatusOr<Literals> {
    KILN_ASSIGN_OR_RETURN(Artifact artifact,
                          client::Compile(ToText(module), way.options, {.target = way.target}));
    KILN_ASSIGN_OR_RETURN(const auto device, client::Device::CreateFor(artifact.program.target()));
    KILN_ASSIGN_OR_RETURN(const auto program,
                          client::Program::Load(std::move(artifact), {{.device = device.get()}}));
    KILN_ASSIGN_OR_RETURN(const Literals results, RunOnce(*program, *device, arguments));
    if (way.target != "host") return results;
    KILN_ASSIGN_OR_RETURN(const Literals again, RunOnce(*program, *device, arguments));
    KILN_REQUIRE(again == results, "a second run gives other bits");
    return results;
  });
}

struct Case {
  uint64_t seed;
  TestProgram program = MakeRandomProgram(seed);
  std::vector<Way> ways = WaysToCompile(seed, program);
};

class Summary {
 public:
  void Add(const Case& test) {
    const int64_t operations = ProgramLength(*test.program.module.entry);
    const int64_t elements = LargestArray(test.program.module);
    const Environment environment(test.seed);
    ++counts_["programs"];
    counts_["operations"] += operations;
    Raise("most operations in a program", operations);
    Raise("most elements in an array", elements);
    counts_["programs with over 10,000 elements in an array"] += elements > 10'000;
    counts_["programs with over 500,000 elements in an array"] += elements > 500'000;
    for (const auto& [target, options] : test.ways) {
      const std::string isa = options.cpu_max_isa.empty() ? "all its instructions" : options.cpu_max_isa;
      ++counts_[target == "host" ? absl::StrCat("runs on the host with ", isa)
                                 : absl::StrCat("runs on ", target)];
      if (target == "host")
        ++counts_[absl::StrCat("runs on the host with ", environment.threads, " threads")];
      counts_["runs with passes off"] += !options.enable_hlo_passes_only.empty();
      counts_["runs with guard pages"] += !environment.checks.empty();
      counts_["runs with excess precision"] += options.allow_excess_precision;
    }
  }

  void Print(uint64_t failures) const {
    for (const auto& [name, count] : counts_) std::cout << absl::StrFormat("%9d  %s\n", count, name);
    std::cout << absl::StrFormat("%9d  mismatches\n", failures);
  }

 private:
  void Raise(const std::string& name, int64_t count) { counts_[name] = std::max(counts_[name], count); }

  std::map<std::string, int64_t> counts_;
};

// Writes the program and its arguments, and returns the command that runs it.
std::string Save(uint64_t seed, const TestProgram& program, const Way& way) {
  const char* const outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  const std::string stem =
      absl::StrCat(outputs != nullptr ? absl::StrCat(outputs, "/") : testing::TempDir(), "seed_", seed);
  std::string command;
  for (const auto& [name, value] : Environment(seed).Variables())
    absl::StrAppend(&command, name, "=", value, " ");
  absl::StrAppend(&command, "kiln run ", stem, ".hlo ", stem, ".npz --target ", way.target);
  for (const auto& [name, value] : way.options.Changes()) absl::StrAppend(&command, " --", name, "=", value);
  EXPECT_EQ(WriteFile(stem + ".hlo", absl::StrCat("// ", command, "\n", ToText(program.module))),
            absl::OkStatus());
  EXPECT_EQ(tools::WriteResults(stem + ".npz", program.arguments), absl::OkStatus());
  EXPECT_EQ(tools::WriteResults(stem + ".expected.npz", Reference(program).results()), absl::OkStatus());
  return command;
}

// Runs each way in a process of its own, and shrinks and reports the first that fails.
bool FailsAlone(Case test) {
  for (const Way& way : test.ways) {
    const auto check = [&](const TestProgram& program) {
      return Environment(test.seed).Run([&] { return FindFault(Reference(program), way); });
    };
    std::optional<std::string> fault = check(test.program);
    if (!fault) continue;
    std::cout << "seed " << test.seed << " fails: " << *fault << std::endl;
    Shrink(test.program, *fault, check);
    ADD_FAILURE() << Save(test.seed, test.program, way) << "\n" << Report(test.program, *fault);
    return true;
  }
  return false;
}

uint64_t CountFailures(const std::vector<Case>& batch) {
  const std::optional<std::string> fault =
      Environment(batch[0].seed).Run([&]() -> std::optional<std::string> {
        for (const Case& test : batch) {
          const Reference reference(test.program);
          for (const Way& way : test.ways) {
            if (const auto found = FindFault(reference, way)) {
              return absl::StrCat("seed ", test.seed, " on ", way.target, ": ", *found);
            }
          }
        }
        return std::nullopt;
      });
  if (!fault) return 0;
  const uint64_t failures = std::ranges::count_if(batch, FailsAlone);
  EXPECT_GT(failures, 0) << "the batch from seed " << batch[0].seed
                         << " failed, but no program alone: " << *fault;
  return std::max<uint64_t>(failures, 1);
}

TEST(RandomProgramsTest, CompiledCodeAgreesWithTheEvaluator) {
  Summary summary;
  uint64_t seed = first_seed, failures = 0;
  const uint64_t end = seed + seed_count;
  while (seed < end && failures < most_failures) {
    std::vector<Case> batch;
    do {
      summary.Add(batch.emplace_back(Case{seed}));
    } while (++seed < end && seed % kBatchSize != 0);
    failures += CountFailures(batch);
    if (seed % 1000 == 0) std::cout << "done up to seed " << seed << std::endl;
  }
  summary.Print(failures);
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const std::map<std::string_view, uint64_t*> flags = {{"--first_seed", &kiln::first_seed},
                                                       {"--seed_count", &kiln::seed_count},
                                                       {"--most_failures", &kiln::most_failures}};
  for (int i = 1; i < argc; ++i) {
    const std::pair<std::string_view, std::string_view> flag = absl::StrSplit(argv[i], '=');
    QCHECK(flags.contains(flag.first) && absl::SimpleAtoi(flag.second, flags.at(flag.first)))
        << "expected --first_seed=N, --seed_count=N or --most_failures=N, not " << argv[i];
  }
  return RUN_ALL_TESTS();
}
