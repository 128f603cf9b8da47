#include "xla/profiler/profile.h"

#include <algorithm>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "xla/backends/kernel_compilation.h"
#include "xla/base/status.h"
#include "xla/runtime/trace.h"

namespace kiln::profiler {
namespace {

constexpr size_t kMostTracedRuns = 101;
constexpr size_t kMostTimelineSpans = 200'000;

// Gives each kernel its calls and its median time in a run.
absl::Status TraceRuns(RepeatedRun& run, size_t count, Profile& profile) {
  absl::flat_hash_map<const proto::Thunk*, int> numbers;
  for (Kernel& kernel : profile.work.kernels) {
    numbers.emplace(std::exchange(kernel.thunk, nullptr), numbers.size());
  }
  std::vector<std::vector<double>> times(numbers.size(), std::vector<double>(count));
  profile.kernels.resize(numbers.size());
  for (size_t round = 0; round < count; ++round) {
    StartTrace();
    const absl::Status status = run.RunOnce();
    const std::vector<TraceSpan> spans = StopTrace();
    KILN_RETURN_IF_ERROR(status);
    const int64_t start = spans.empty() ? 0 : std::ranges::min_element(spans, {}, &TraceSpan::start)->start;
    for (const TraceSpan& span : spans) {
      const auto number = numbers.find(span.thunk);
      if (number == numbers.end()) continue;
      times[number->second][round] += 1e-9 * static_cast<double>(std::max<int64_t>(span.end - span.start, 1));
      if (round + 1 < count) continue;
      ++profile.kernels[number->second].calls;
      if (profile.timeline.size() < kMostTimelineSpans) {
        profile.timeline.push_back({number->second, span.thread, span.start - start, span.end - start});
      }
    }
  }
  for (size_t i = 0; i < times.size(); ++i) {
    std::ranges::nth_element(times[i], times[i].begin() + count / 2);
    profile.kernels[i].seconds = times[i][count / 2];
  }
  return absl::OkStatus();
}

double LeastSeconds(const Work& work, const Kernel& kernel, const std::optional<Limits>& limits) {
  return limits ? std::max(work.f32_flops / limits->f32_flops,
                           work.bytes / limits->BandwidthFor(kernel.footprint))
                : 0;
}

// The distinct operations, those with the largest shares first.
std::string OperationsOf(std::vector<Kernel::Part> parts) {
  constexpr size_t kMostNamed = 4;
  std::ranges::stable_sort(parts, std::greater(), &Kernel::Part::share);
  std::vector<std::string> names;
  for (Kernel::Part& part : parts) {
    if (part.operation.empty() || std::ranges::count(names, part.operation) > 0 ||
        names.size() > kMostNamed) {
      continue;
    }
    names.push_back(names.size() < kMostNamed ? std::move(part.operation) : "...");
  }
  return absl::StrJoin(names, ", ");
}

void FillRows(Profile& profile) {
  absl::btree_map<std::string, std::pair<Row, std::vector<Kernel::Part>>> lines;
  for (size_t i = 0; i < profile.kernels.size(); ++i) {
    const Kernel& kernel = profile.work.kernels[i];
    Row& row = profile.kernels[i];
    row.name = kernel.name;
    row.operations = OperationsOf(kernel.parts);
    row.line = std::ranges::max_element(kernel.parts, {}, &Kernel::Part::share)->line;
    row.work.Add(kernel.work, row.calls);
    row.least_seconds = LeastSeconds(row.work, kernel, profile.limits);
    if (row.calls == 0) continue;
    for (const Kernel::Part& part : kernel.parts) {
      auto& [line, parts] = lines[part.line];
      line.seconds += part.share * row.seconds;
      line.least_seconds += row.calls * LeastSeconds(part.work, kernel, profile.limits);
      line.work.Add(part.work, row.calls);
      parts.push_back({part.operation, "", part.share * row.seconds});
    }
  }
  for (auto& [text, entry] : lines) {
    Row& line = profile.lines.emplace_back(std::move(entry.first));
    line.line = text;
    line.operations = OperationsOf(std::move(entry.second));
  }
  std::ranges::stable_sort(profile.lines, std::greater(), &Row::seconds);
}

}  // namespace

double Profile::kernel_seconds() const {
  double total = 0;
  for (const Row& kernel : kernels) total += kernel.seconds;
  return total;
}

absl::StatusOr<Profile> TakeProfile(Module& module, Options options, const Destination& destination,
                                    double seconds, absl::FunctionRef<absl::Status(RepeatedRun&)> prepare) {
  KILN_REQUIRE(module.device_count() == 1,
               "a program for several devices runs only under JAX: use KILN_PROFILE=1");
  options.cpu_enable_xprof_traceme = true;
  KILN_ASSIGN_OR_RETURN(const Backend* backend, FindBackend(destination.target));
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Compilation> compilation,
                        backend->Plan(module, options, destination));
  const auto* const kernels = dynamic_cast<const KernelCompilation*>(compilation.get());
  if (kernels == nullptr) {
    return Unimplemented("the backend of ", destination.target, " cannot say what its kernels do");
  }
  KILN_ASSIGN_OR_RETURN(Artifact artifact, std::move(*compilation).Finish());
  KILN_ASSIGN_OR_RETURN(RepeatedRun run, RepeatedRun::Load(std::move(artifact)));
  KILN_RETURN_IF_ERROR(prepare(run));

  Profile profile{.name = module.name,
                  .target = destination.target,
                  .work = CountWork(kernels->program(), run.program())};
  KILN_ASSIGN_OR_RETURN(const std::vector<double> times, run.Time(seconds / 2));
  profile.seconds = times[times.size() / 2];
  KILN_RETURN_IF_ERROR(TraceRuns(run, std::min(times.size(), kMostTracedRuns), profile));
  if (run.program().target().empty()) profile.limits = Limits::OfHost();
  FillRows(profile);
  return profile;
}

}  // namespace kiln::profiler
