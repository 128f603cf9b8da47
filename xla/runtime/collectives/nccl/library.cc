#include "xla/runtime/collectives/nccl/library.h"

#include "absl/base/no_destructor.h"
#include "xla/base/status.h"
#include "xla/stream_executor/shared_library.h"

namespace kiln::nccl {
namespace {

absl::StatusOr<Library> Load(std::string_view file, std::string_view product) {
  const absl::StatusOr<SharedLibrary> shared = SharedLibrary::Open({file});
  if (!shared.ok()) {
    return absl::NotFoundError(
        absl::StrCat("Collectives between GPUs need ", product, ". ", shared.status().message()));
  }
  Library library;
#define KILN_BIND(name, ...) KILN_RETURN_IF_ERROR(shared->Bind("nccl" #name, library.name));
  KILN_NCCL_FUNCTIONS(KILN_BIND)
  KILN_BIND(GetErrorString)
#undef KILN_BIND
  return library;
}

}  // namespace

const absl::StatusOr<Library>& Library::Get(std::string_view platform) {
  using Loaded = absl::NoDestructor<absl::StatusOr<Library>>;
  if (platform == "rocm") {
    static const Loaded rccl(Load("librccl.so.1", "RCCL, which is part of ROCm"));
    return *rccl;
  }
  static const Loaded nccl(Load("libnccl.so.2", "NCCL: pip install nvidia-nccl-cu13, or -cu12"));
  return *nccl;
}

absl::Status Library::ToStatus(int code) const {
  if (code == 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("NCCL failed: ", GetErrorString(code)));
}

}  // namespace kiln::nccl
