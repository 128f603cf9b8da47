// `kiln profile` and `kiln bench`.
#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "xla/api/exporter.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/profiler/json.h"
#include "xla/profiler/report.h"
#include "xla/profiler/tables.h"
#include "xla/tools/array_files.h"
#include "xla/tools/program_argument.h"

namespace kiln::profiler {
namespace {

using tools::Parameter;

class TimingCommand : public tools::Command {
 protected:
  std::vector<Parameter> With(std::vector<Parameter> others) {
    others.insert(others.begin(),
                  {{"INPUT", &inputs_, ".npy or .npz files with the arguments, in order; random if none"},
                   {"--seconds", &seconds_, "How long to measure for", "S"}});
    return program_.Parameters(std::move(others));
  }

  absl::Status GiveArguments(RepeatedRun& run) {
    KILN_ASSIGN_OR_RETURN(arguments_, inputs_.empty() ? tools::RandomArguments(run.parameters(), 0)
                                                      : tools::ReadArguments(inputs_, run.parameters()));
    std::vector<absl::Span<const std::byte>> bytes;
    for (const Literal& argument : arguments_) bytes.push_back(argument.bytes());
    return run.SetArguments(bytes);
  }

  tools::ProgramArgument program_;
  double seconds_ = 1;

 private:
  std::vector<std::string> inputs_;
  std::vector<Literal> arguments_;
};

class ProfileCommand final : public TimingCommand {
 public:
  std::vector<Parameter> Parameters() override {
    return With({{"--rows", &rows_, "Most rows in a table", "N"},
                 {"--html", &html_, "Write a report for a browser", "FILE"},
                 {"--trace", &trace_, "Write a trace for Perfetto", "FILE"},
                 {"--json", &json_, "Write every figure", "FILE"}});
  }

  absl::StatusOr<std::string> Run(const tools::Context& context) override {
    KILN_RETURN_IF_ERROR(program_.RequireOneTarget());
    for (const std::string& path : {html_, trace_, json_})
      KILN_RETURN_IF_ERROR(program_.RequireOtherFile(path));
    KILN_ASSIGN_OR_RETURN(const tools::ProgramArgument::Source source,
                          program_.ReadSource(context, program_.target()));
    KILN_ASSIGN_OR_RETURN(Module module, source.Parse());
    KILN_RETURN_IF_ERROR(tools::LoadLibrariesFor(module, context));
    KILN_ASSIGN_OR_RETURN(const Destination destination, DestinationOf(program_.target()));
    KILN_ASSIGN_OR_RETURN(const Profile profile,
                          TakeProfile(module, source.options, destination, seconds_,
                                      [&](RepeatedRun& run) { return GiveArguments(run); }));
    for (const auto& [path, write] :
         {std::pair(&html_, &ToHtml), std::pair(&trace_, &ToTrace), std::pair(&json_, &ToJson)}) {
      if (!path->empty()) KILN_RETURN_IF_ERROR(WriteFile(*path, write(profile)));
    }
    return ToText(profile, rows_);
  }

 private:
  uint64_t rows_ = 15;
  std::string html_, trace_, json_;
};

class BenchCommand final : public TimingCommand {
 public:
  std::vector<Parameter> Parameters() override { return With({}); }

  absl::StatusOr<std::string> Run(const tools::Context& context) override {
    const auto start = std::chrono::steady_clock::now();
    KILN_ASSIGN_OR_RETURN(Artifact artifact, program_.Compile(context));
    KILN_ASSIGN_OR_RETURN(RepeatedRun run, RepeatedRun::Load(std::move(artifact)));
    const std::chrono::duration<double> preparation = std::chrono::steady_clock::now() - start;
    KILN_RETURN_IF_ERROR(GiveArguments(run));
    KILN_ASSIGN_OR_RETURN(const std::vector<double> times, run.Time(seconds_));
    const auto at = [&](size_t percent) { return TimeText(times[(times.size() - 1) * percent / 100]); };
    return absl::StrFormat("ready in %s\nmedian   %s over %d runs\nfastest  %s\n90%%      %s\nslowest  %s\n",
                           TimeText(preparation.count()), at(50), times.size(), at(0), at(90), at(100));
  }
};

const bool kRegistered =
    tools::RegisterCommand<ProfileCommand>("profile", "Show where a program's time and memory go") &&
    tools::RegisterCommand<BenchCommand>("bench", "Time a program");

}  // namespace
}  // namespace kiln::profiler
