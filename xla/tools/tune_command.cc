#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "absl/strings/str_format.h"
#include "xla/base/status.h"
#include "xla/tools/array_files.h"
#include "xla/tools/program_argument.h"
#include "xla/tuning/tuner.h"

namespace kiln::tools {
namespace {

// A cache can have billions of elements, so large arrays repeat themselves, with a period that fits no shape.
std::vector<Literal> SampleArguments(absl::Span<const Shape> parameters) {
  constexpr int64_t kPeriod = 1'000'003;
  std::vector<Literal> arguments;
  for (const Shape& shape : parameters) {
    const Shape period{shape.type, {std::min(shape.element_count(), kPeriod)}};
    const Literal sample = RandomArguments({period}, /*seed=*/arguments.size())[0];
    std::byte* const data = arguments.emplace_back(shape).mutable_data();
    for (int64_t done = 0; done < shape.byte_size(); done += period.byte_size()) {
      std::memcpy(data + done, sample.bytes().data(), std::min(period.byte_size(), shape.byte_size() - done));
    }
  }
  return arguments;
}

// One line that is redrawn on a terminal, and elsewhere a line for each tenth.
void ShowProgress(int64_t done, int64_t total, const TuningKey& key) {
  constexpr int kWidth = 30;
  const bool redraws = isatty(STDERR_FILENO) != 0;
  total = std::max(total, done);
  if (!redraws && (done == 0 || 10 * done / total == 10 * (done - 1) / total)) return;
  absl::FPrintF(stderr, "%s[%-*s] %d/%d %.32s%s", redraws ? "\r\x1b[K" : "", kWidth,
                std::string(kWidth * done / total, '#'), done, total, key.kernel,
                redraws && done < total ? "" : "\n");
}

std::string Describe(const tuning::Report& report) {
  std::string text = absl::StrCat(report.key.kernel, "  ", report.key.problem, "\n");
  if (std::isfinite(report.best.seconds)) {
    absl::StrAppendFormat(&text, "  %s  %.1f us, %.2fx the defaults' speed%s\n", ToText(report.best.choice),
                          1e6 * report.best.seconds, report.default_seconds / report.best.seconds,
                          report.measured == 0 ? " (measured earlier)" : "");
  }
  for (const std::string& failure : report.failures) absl::StrAppend(&text, "  rejected ", failure, "\n");
  return text;
}

class TuneCommand final : public Command {
 public:
  std::vector<Parameter> Parameters() override {
    return program_.Parameters(
        {{"INPUT", &inputs_, ".npy or .npz files with the arguments, in order; random if none"},
         {"-o,--output", &output_, "The table to add to, in place of the one that compiles read", "FILE"},
         {"--seconds", &seconds_, "How long to time each candidate", "S"},
         {"--again", &again_, "Measure again what the table already has"}});
  }

  absl::StatusOr<std::string> Run(const Context& context) override {
    KILN_REQUIRE(seconds_ >= 0 && std::isfinite(seconds_), "--seconds must be a finite time, not ", seconds_);
    const std::string path = output_.empty() ? TuningTablePath(context.options.tuning_table) : output_;
    KILN_REQUIRE(!path.empty(), "there is no tuning table to write; name one with -o");
    KILN_RETURN_IF_ERROR(program_.RequireOneTarget());
    KILN_ASSIGN_OR_RETURN(const ProgramArgument::Source source,
                          program_.ReadSource(context, program_.target()));
    const auto parse = [&] { return source.Parse(); };
    // If the program needs LAPACK and it is missing, loading the program says so.
    context.call_python("_sources.load_lapack", {}).IgnoreError();
    const auto arguments = [&](absl::Span<const Shape> parameters, bool is_whole) {
      return is_whole && !inputs_.empty() ? ReadArguments(inputs_, parameters) : SampleArguments(parameters);
    };
    KILN_ASSIGN_OR_RETURN(const std::vector<tuning::Report> reports,
                          tuning::Tune({parse, source.options, program_.target(), path, seconds_, again_,
                                        arguments, ShowProgress}));
    if (reports.empty()) return "The program has nothing to tune.\n";
    std::string text;
    for (const tuning::Report& report : reports) text += Describe(report);
    return absl::StrCat(text, "The table is ", path, "\n");
  }

 private:
  ProgramArgument program_;
  std::vector<std::string> inputs_;
  std::string output_;
  double seconds_ = 0.1;
  bool again_ = false;
};

const bool kRegistered =
    RegisterCommand<TuneCommand>("tune", "Measure a program's tunable kernels, for later compiles");

}  // namespace
}  // namespace kiln::tools
