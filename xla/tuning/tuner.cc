#include "xla/tuning/tuner.h"

#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "xla/base/status.h"
#include "xla/hlo/builder.h"
#include "xla/runtime/platforms.h"
#include "xla/tuning/bench.h"
#include "xla/tuning/table_file.h"

namespace kiln::tuning {
namespace {

// Every combination of the candidates. The defaults come first, so that a sweep cut short still compares with
// them.
std::vector<TuningChoice> ChoicesOf(const TuningProblem& problem) {
  TuningChoice defaults;
  std::vector<TuningChoice> choices(1);
  for (const Tunable& tunable : problem.tunables) {
    defaults[tunable.name] = tunable.default_value;
    std::vector<TuningChoice> longer;
    for (TuningChoice choice : choices) {
      for (const int64_t value : tunable.candidates) {
        choice[tunable.name] = value;
        longer.push_back(choice);
      }
    }
    choices = std::move(longer);
  }
  std::erase(choices, defaults);
  choices.insert(choices.begin(), defaults);
  return choices;
}

Module ProgramOfCall(const TuningProblem& problem) {
  Module module{.name = "tuning", .entry = std::make_shared<Computation>()};
  Builder builder(module.entry.get());
  Values operands;
  for (const Shape& shape : problem.operands) operands.push_back(builder.Parameter(shape));
  module.entry->results = builder
                              .Add({Opcode::kCustomCall,
                                    {problem.results.begin(), problem.results.end()},
                                    operands,
                                    *problem.call})
                              ->results();
  for (const auto& [result, operand] : problem.call->aliases) module.donations.push_back({operand, result});
  return module;
}

class Tuner {
 public:
  Tuner(const Settings& settings, Device& device) : settings_(settings), device_(device) {}

  absl::StatusOr<std::vector<Report>> Run() {
    KILN_ASSIGN_OR_RETURN(const std::vector<TuningProblem> problems, FindProblems());
    std::vector<Report> reports;
    if (problems.empty()) return reports;
    KILN_ASSIGN_OR_RETURN(table_, UpdateTable(settings_.table_path, [](TuningTable&) {}));
    for (const TuningProblem& problem : problems) total_ += std::ssize(UnmeasuredChoices(problem));
    for (const TuningProblem& problem : problems) {
      Report& report = reports.emplace_back(Report{problem.key});
      const absl::Status status = Sweep(problem, report);
      KILN_REQUIRE(status.ok(), "cannot tune ", problem.key.kernel, " for ", problem.key.problem, ": ",
                   status.message());
      const TuningTable::Measurement *best = table_.Best(problem.key),
                                     *usual = table_.Find(problem.key, ChoicesOf(problem)[0]);
      report.best = best != nullptr ? *best : TuningTable::Measurement{.seconds = INFINITY};
      report.default_seconds = usual != nullptr ? usual->seconds : INFINITY;
    }
    return reports;
  }

 private:
  std::vector<TuningChoice> UnmeasuredChoices(const TuningProblem& problem) const {
    std::vector<TuningChoice> choices = ChoicesOf(problem);
    std::erase_if(choices, [&](const TuningChoice& choice) {
      return !settings_.measures_again && table_.Find(problem.key, choice) != nullptr;
    });
    return choices;
  }

  absl::StatusOr<Artifact> Compile(Module& module) const {
    return CompileModule(module, settings_.options,
                         {settings_.target, device_.is_host() ? nullptr : &device_});
  }

  absl::StatusOr<std::vector<TuningProblem>> FindProblems() const {
    KILN_ASSIGN_OR_RETURN(Module module, settings_.program());
    const bool runs_alone = module.device_count() == 1;
    const TuningTrial trial;
    KILN_RETURN_IF_ERROR(Compile(module).status());
    std::vector<TuningProblem> problems = trial.problems();
    std::erase_if(problems, [&](const TuningProblem& problem) { return !problem.call && !runs_alone; });
    return problems;
  }

  absl::StatusOr<Module> ProgramOf(const TuningProblem& problem) const {
    return problem.call ? ProgramOfCall(problem) : settings_.program();
  }

  absl::StatusOr<Bench> MakeBench(const TuningProblem& problem) const {
    KILN_ASSIGN_OR_RETURN(const Module module, ProgramOf(problem));
    KILN_ASSIGN_OR_RETURN(std::vector<Literal> arguments,
                          settings_.arguments(module.entry->ParameterShapes(), !problem.call));
    if (problem.call) {
      const KernelCall call{problem.call->target, problem.operands, problem.results,
                            problem.call->attributes};
      const CustomKernel& kernel = *FindCustomKernel(call.target, device_.platform());
      if (kernel.fill_sample) kernel.fill_sample(call, arguments);
    }
    return Bench::Create(device_, std::move(arguments));
  }

  // Every other choice in the program is left at its default.
  absl::StatusOr<Bench::Outcome> Try(const TuningProblem& problem, const TuningChoice& choice,
                                     Bench& bench) const {
    TuningTable table;
    table.Record(problem.key, {choice, 0});
    const TuningTrial trial(std::move(table));
    KILN_ASSIGN_OR_RETURN(Module module, ProgramOf(problem));
    KILN_ASSIGN_OR_RETURN(Artifact artifact, Compile(module));
    return bench.Run(std::move(artifact), settings_.seconds);
  }

  absl::Status Sweep(const TuningProblem& problem, Report& report) {
    const std::vector<TuningChoice> choices = UnmeasuredChoices(problem);
    if (choices.empty()) return absl::OkStatus();
    settings_.on_progress(done_, total_, problem.key);
    KILN_ASSIGN_OR_RETURN(Bench bench, MakeBench(problem));
    // This also warms up the machine, so the defaults are timed again like any other choice.
    KILN_ASSIGN_OR_RETURN(const Bench::Outcome expected, Try(problem, ChoicesOf(problem)[0], bench));
    for (const TuningChoice& choice : choices) {
      absl::StatusOr<Bench::Outcome> outcome = Try(problem, choice, bench);
      if (outcome.ok() && !std::ranges::equal(outcome->results, expected.results, Agree)) {
        outcome = InvalidArgument("its result differs from that of the defaults");
      }
      if (!outcome.ok()) {
        report.failures.push_back(absl::StrCat(ToText(choice), ": ", outcome.status().message()));
      }
      KILN_ASSIGN_OR_RETURN(table_, UpdateTable(settings_.table_path, [&](TuningTable& table) {
                              table.Record(problem.key, {choice, outcome.ok() ? outcome->seconds : INFINITY});
                            }));
      ++report.measured;
      settings_.on_progress(++done_, total_, problem.key);
    }
    return absl::OkStatus();
  }

  const Settings& settings_;
  Device& device_;
  TuningTable table_;
  int64_t done_ = 0, total_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Report>> Tune(const Settings& settings) {
  const std::string& target = settings.target;
  KILN_RETURN_IF_ERROR(FindBackend(target).status());
  KILN_ASSIGN_OR_RETURN(Device* const device, OpenDevice(PlatformFor(target), 0));
  return Tuner(settings, *device).Run();
}

}  // namespace kiln::tuning
