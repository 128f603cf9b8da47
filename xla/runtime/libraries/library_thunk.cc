#include "xla/runtime/libraries/library_thunk.h"

#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "xla/base/status.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/libraries/device_libraries.h"

namespace kiln::libraries {
namespace {

constexpr std::string_view kAlgorithmAttribute = "algorithm";
constexpr int64_t kUntuned = -1;
constexpr int kTimedRuns = 3;

struct Choices {
  std::mutex mutex;  // Held while timing, so that two timings do not disturb each other.
  std::map<std::string, int> fastest;
};

Choices& ChoicesOn(const Device* device) {
  static std::mutex mutex;
  static absl::NoDestructor<std::map<const Device*, Choices>> choices;
  const std::lock_guard lock(mutex);
  return (*choices)[device];
}

class LibraryThunk final : public Thunk {
 public:
  LibraryThunk(std::shared_ptr<Plan> plan, ThunkSettings settings)
      : plan_(std::move(plan)), settings_(std::move(settings)), algorithm_(settings_.algorithm.value_or(0)) {
    if (algorithm_ < 0 || algorithm_ >= plan_->algorithm_count())
      algorithm_ = 0;  // Tuned with another version.
  }

  // A call with a choice of algorithms overwrites no operand, so it can be repeated on the real buffers.
  absl::Status Prepare(void* const* buffers, RunState& run) override {
    if (settings_.algorithm || plan_->algorithm_count() == 1) return absl::OkStatus();
    Choices& choices = ChoicesOn(run.device);
    const std::lock_guard lock(choices.mutex);
    auto found = choices.fastest.find(settings_.key);
    if (found == choices.fastest.end()) {
      KILN_ASSIGN_OR_RETURN(const int fastest, FindFastest(buffers, *run.stream));
      found = choices.fastest.emplace(settings_.key, fastest).first;
    }
    if (found->second < plan_->algorithm_count()) algorithm_ = found->second;
    return absl::OkStatus();
  }

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    return Enqueue(buffers, *run.stream, algorithm_);
  }

  bool CanBeCaptured() const override { return plan_->can_be_captured() && !Borrows(); }

 private:
  bool Borrows() const { return plan_->workspace_bytes() > settings_.scratch_bytes; }

  absl::Status Enqueue(void* const* buffers, Stream& stream, int algorithm) const {
    void* workspace = settings_.scratch_bytes > 0 ? buffers[settings_.buffer_count] : nullptr;
    DeviceMemory borrowed;
    if (Borrows()) {
      KILN_ASSIGN_OR_RETURN(borrowed, stream.ordered_memory()->Allocate(plan_->workspace_bytes()));
      workspace = borrowed.get();
    }
    return plan_->Enqueue(stream, algorithm, buffers, workspace);
  }

  absl::StatusOr<double> Time(void* const* buffers, Stream& stream, int algorithm) const {
    KILN_RETURN_IF_ERROR(Enqueue(buffers, stream, algorithm));  // Loads its kernels.
    KILN_ASSIGN_OR_RETURN(const std::shared_ptr<Event> start, stream.RecordTimed());
    for (int i = 0; i < kTimedRuns; ++i) KILN_RETURN_IF_ERROR(Enqueue(buffers, stream, algorithm));
    KILN_ASSIGN_OR_RETURN(const std::shared_ptr<Event> end, stream.RecordTimed());
    return end->SecondsSince(*start);
  }

  // The heuristic may offer an algorithm that then refuses the call. That is an error only if all do.
  absl::StatusOr<int> FindFastest(void* const* buffers, Stream& stream) const {
    absl::StatusOr<int> fastest;
    double best = std::numeric_limits<double>::infinity();
    for (int algorithm = 0; algorithm < plan_->algorithm_count(); ++algorithm) {
      const absl::StatusOr<double> seconds = Time(buffers, stream, algorithm);
      if (!seconds.ok() && !fastest.ok()) fastest = seconds.status();
      if (!seconds.ok() || *seconds >= best) continue;
      best = *seconds;
      fastest = algorithm;
    }
    return fastest;
  }

  const std::shared_ptr<Plan> plan_;
  const ThunkSettings settings_;
  int algorithm_;
};

absl::StatusOr<KernelTraits> CheckCall(const KernelCall& call, Device*) {
  KILN_ASSIGN_OR_RETURN(const Problem problem, ProblemOf(call));
  KernelTraits traits{.aliases = AliasesOf(problem), .problem = ToText(problem)};
  if (std::holds_alternative<MatmulProblem>(problem) || std::holds_alternative<ConvolutionProblem>(problem)) {
    const Dimensions candidates = Sequence(Plan::kMostAlgorithms);
    traits.tunables = {{std::string(kAlgorithmAttribute), kUntuned, {candidates.begin(), candidates.end()}}};
  }
  return traits;
}

absl::StatusOr<int64_t> ScratchSize(const KernelCall& call, Device*) {
  return call.Integer(kWorkspaceAttribute, 0);
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeThunk(const KernelCall& call, Device* device) {
  KILN_REQUIRE(device != nullptr, "it needs a GPU");
  KILN_ASSIGN_OR_RETURN(const Problem problem, ProblemOf(call));
  const Vendor vendor = VendorOf(device->description().target);
  KILN_REQUIRE(TargetOf(problem, vendor) == call.target, "it is another vendor's library");
  KILN_ASSIGN_OR_RETURN(const int64_t scratch_bytes, ScratchSize(call, device));
  KILN_ASSIGN_OR_RETURN(const int64_t algorithm, call.Integer(kAlgorithmAttribute, kUntuned));
  KILN_ASSIGN_OR_RETURN(const int64_t is_timed, call.Integer(kTimedAttribute, 1));
  absl::StatusOr<std::shared_ptr<Plan>> plan = PlanOn(*device, problem, scratch_bytes);
  if (!plan.ok()) {
    return absl::Status(
        plan.status().code(),
        absl::StrCat(plan.status().message(),
                     "; compile the program on this GPU, or with --xla_gpu_use_libraries=false"));
  }
  ThunkSettings settings{.buffer_count = call.operands.size() + call.results.size(),
                         .scratch_bytes = scratch_bytes,
                         .key = absl::StrCat(call.target, " ", ToText(problem), " ", scratch_bytes)};
  if (algorithm != kUntuned || !is_timed) settings.algorithm = algorithm;
  return MakeLibraryThunk(*std::move(plan), std::move(settings));
}

const bool kIsRegistered = [] {
  for (const auto& [vendor, platform] :
       {std::pair(Vendor::kNvidia, "cuda"), std::pair(Vendor::kAmd, "rocm")}) {
    for (const std::string_view target : TargetsOf(vendor)) {
      const CustomKernel kernel{.check = CheckCall, .scratch_size = ScratchSize, .make_thunk = MakeThunk};
      CHECK_OK(RegisterCustomKernel(target, platform, kernel));
      CHECK_OK(RegisterCustomKernel(target, "emulator", kernel));
    }
  }
  return true;
}();

}  // namespace

std::unique_ptr<Thunk> MakeLibraryThunk(std::shared_ptr<Plan> plan, ThunkSettings settings) {
  return std::make_unique<LibraryThunk>(std::move(plan), std::move(settings));
}

}  // namespace kiln::libraries
