#include "xla/api/loader.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "xla/api/targets.h"
#include "xla/base/status.h"
#include "xla/runtime/platforms.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

using format::Bundle;
using format::Variant;

// In order of preference. The host is the last resort even of a bundle that has no code for it.
std::vector<std::string_view> PlatformsToTry(const Bundle& bundle) {
  std::vector<std::string_view> platforms = {"cuda", "rocm", "host", "emulator", "emulator64"};
  std::erase_if(platforms, [&](std::string_view platform) {
    return std::ranges::none_of(
        bundle.variants, [&](const Variant& variant) { return PlatformFor(variant.target) == platform; });
  });
  if (std::ranges::count(platforms, "host") == 0) platforms.push_back("host");
  return platforms;
}

bool HaveShapes(const std::vector<format::NamedArray>& arrays,
                const google::protobuf::RepeatedPtrField<proto::Shape>& messages) {
  return std::ranges::equal(arrays, messages,
                            [](const format::NamedArray& array, const proto::Shape& message) {
                              const absl::StatusOr<Shape> shape = FromProto(message);
                              return shape.ok() && *shape == array.shape;
                            });
}

class Loader {
 public:
  Loader(const Bundle& bundle, const LoadRequest& request) : bundle_(bundle), request_(request) {}

  absl::StatusOr<LoadedVariant> Load() && {
    KILN_REQUIRE(!bundle_.variants.empty(), "the artifact has not been compiled for any target");
    const std::vector<std::string_view> platforms =
        request_.target.empty() ? PlatformsToTry(bundle_) : std::vector{PlatformFor(request_.target)};
    bool passed_over_device = false;
    for (const std::string_view platform : platforms) {
      const absl::StatusOr<Device*> device = OpenDevice(platform, request_.ordinal);
      if (!device.ok()) {
        Note(platform, device.status());
        passed_over_device |= FindPlatform(platform).ok();  // It is there, and did not open.
        continue;
      }
      loaded_.device = *device;
      wanted_ = request_.target.empty() || request_.target == platform ? "" : request_.target;
      const bool is_stored = LoadStored(platform);
      if (is_stored || LoadRecompiled()) {
        if (!is_stored || passed_over_device) {
          loaded_.warning = absl::StrCat(is_stored ? "running on " : "compiled the artifact again for ",
                                         loaded_.target, " (", absl::StrJoin(reasons_, "; "), ")");
        }
        if (!is_stored) absl::StrAppend(&loaded_.warning, "; to do that only once, ", Advice());
        return std::move(loaded_);
      }
      passed_over_device = true;
    }
    std::string message = absl::StrCat("the artifact cannot run here (", absl::StrJoin(reasons_, "; "), ")");
    if (!request_.recompile && CompilingMayHelp()) {
      absl::StrAppend(&message, ", and Kiln's runtime has no compiler; to compile it again, ", Advice());
    }
    return absl::Status(code_, message);
  }

 private:
  void Note(std::string_view subject, const absl::Status& status) {
    reasons_.push_back(absl::StrCat(subject, ": ", status.message()));
    code_ = status.code();
  }

  // It replaces a GPU's missing library, but supplies neither a device nor a custom call's handler.
  bool CompilingMayHelp() const {
    return loaded_.device != nullptr && !(loaded_.device->is_host() && code_ == absl::StatusCode::kNotFound);
  }

  std::string TargetToCompile() const {
    if (!wanted_.empty()) return wanted_;
    return loaded_.device->is_host() ? "host" : loaded_.device->description().target;
  }

  std::string Advice() const {
    if (is_outdated_) return "run `kiln upgrade FILE`";
    return absl::StrCat("run `kiln upgrade FILE --target ", TargetToCompile(),
                        "` on a machine like this one");
  }

  bool Try(const std::string& target, absl::StatusOr<Artifact> artifact) {
    // Callers size their arrays by the signature.
    if (artifact.ok() && !(HaveShapes(bundle_.signature.parameters, artifact->program.parameters()) &&
                           HaveShapes(bundle_.signature.results, artifact->program.results()))) {
      artifact = absl::DataLossError("its program has other parameters or results than it lists");
    }
    absl::StatusOr<std::unique_ptr<Executable>> executable =
        artifact.ok() ? Executable::Load(*std::move(artifact), *loaded_.device) : artifact.status();
    if (!executable.ok()) {
      Note(target, executable.status());
      return false;
    }
    loaded_.executable = *std::move(executable);
    loaded_.target = target;
    return true;
  }

  bool LoadStored(std::string_view platform) {
    struct Candidate {
      std::string target;
      absl::StatusOr<Artifact> artifact;
    };
    std::vector<Candidate> candidates;
    for (const Variant& variant : bundle_.variants) {
      if (wanted_.empty() ? PlatformFor(variant.target) != platform : variant.target != wanted_) continue;
      candidates.push_back({variant.target, Artifact::FromVariant(variant)});
      is_outdated_ |= !variant.has_usable_code();
    }
    if (candidates.empty()) Note(TargetToCompile(), absl::FailedPreconditionError("it has no code for this"));
    // A CPU's code says what it needs. A GPU's name says it: sm_100 needs more than sm_90a, and that than
    // sm_90.
    std::ranges::stable_sort(candidates, std::greater(), [&](const Candidate& candidate) {
      const std::string_view gpu = loaded_.device->is_host() ? std::string_view() : candidate.target;
      return std::tuple(candidate.artifact.ok() ? candidate.artifact->program.cpu_features_size() : 0,
                        std::ranges::count_if(gpu, absl::ascii_isdigit), gpu);
    });
    return std::ranges::any_of(candidates, [&](Candidate& candidate) {
      return Try(candidate.target, std::move(candidate.artifact));
    });
  }

  bool LoadRecompiled() {
    if (!request_.recompile || !CompilingMayHelp()) return false;
    const std::string target = TargetToCompile();
    Device* const gpu = loaded_.device->is_host() ? nullptr : loaded_.device;
    return Try(target, request_.recompile(SourceFor(bundle_, target), target, gpu));
  }

  const Bundle& bundle_;
  const LoadRequest& request_;
  LoadedVariant loaded_;
  std::string wanted_;  // The one target that will do, if there is only one.
  std::vector<std::string> reasons_;
  absl::StatusCode code_ = absl::StatusCode::kOk;  // Of the last reason.
  bool is_outdated_ = false;
};

}  // namespace

absl::StatusOr<LoadedVariant> LoadBest(const Bundle& bundle, const LoadRequest& request) {
  return Loader(bundle, request).Load();
}

const Variant& SourceFor(const Bundle& bundle, std::string_view target) {
  return *std::ranges::max_element(bundle.variants, {}, [&](const Variant& variant) {
    return std::pair(variant.target == target,
                     std::string_view(LoweringFor(variant.target)) == LoweringFor(target));
  });
}

}  // namespace kiln
