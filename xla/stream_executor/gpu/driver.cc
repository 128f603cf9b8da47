#include "xla/stream_executor/gpu/driver.h"

#include "xla/base/status.h"

namespace kiln::driver {
namespace {

absl::StatusCode CodeOf(Result result) {
  switch (result) {
    case kOutOfMemory:
    case kLaunchOutOfResources:
    case kTooManyPeers: return absl::StatusCode::kResourceExhausted;
    case kStubLibrary:
    case kNoDevice:
    case kNoBinaryForGpu:
    case kUnsupportedPtxVersion: return absl::StatusCode::kFailedPrecondition;
    case kInvalidImage:
    case kInvalidPtx:
    case kInvalidClusterSize: return absl::StatusCode::kInvalidArgument;
    case kNotFound: return absl::StatusCode::kNotFound;
    case kPeerAccessUnsupported: return absl::StatusCode::kUnimplemented;
    case kPeerAccessAlreadyEnabled: return absl::StatusCode::kAlreadyExists;
    default: return absl::StatusCode::kInternal;
  }
}

}  // namespace

absl::Status Driver::LaunchInClusters(const KernelLaunch&, Queue*) const {
  return Unimplemented("The ", platform(), " platform cannot launch blocks in clusters");
}

absl::Status Driver::Emulate(std::function<absl::Status()>, Queue*) const {
  return Unimplemented("The ", platform(), " platform cannot run host code in place of a kernel");
}

absl::Status Driver::Failure(const char* call, Result result) const {
  const std::string cause = Explain(result);
  return absl::Status(CodeOf(result), is_emulated() ? cause : absl::StrCat(call, " failed: ", cause));
}

}  // namespace kiln::driver
