#include "xla/runtime/collectives/mpi/library.h"

#include <cstdlib>
#include <string>

#include "xla/base/status.h"
#include "xla/stream_executor/shared_library.h"

namespace kiln::mpi {

absl::StatusOr<Library> Library::Load(std::string_view path) {
  if (const char* const chosen = std::getenv("KILN_MPI_LIBRARY")) path = chosen;
  const absl::StatusOr<SharedLibrary> shared = SharedLibrary::Open({path.empty() ? "libmpi.so.12" : path});
  if (!shared.ok()) {
    return absl::NotFoundError(
        absl::StrCat("Collectives between processes need MPICH: pip install 'kiln-xla[distributed]'. ",
                     shared.status().message()));
  }
  KILN_REQUIRE(shared->Find("ompi_mpi_comm_world") == nullptr, shared->name(),
               " is Open MPI, and Kiln needs a library with MPICH's binary interface");
  Library library;
#define KILN_BIND(name, ...) KILN_RETURN_IF_ERROR(shared->Bind("MPI_" #name, library.name));
  KILN_MPI_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  shared->Bind("MPI_Session_init", library.Session_init).IgnoreError();
  return library;
}

absl::Status Library::ToStatus(int code) const {
  if (code == 0) return absl::OkStatus();
  std::string text(4096, '\0');
  int length = 0;
  Error_string(code, text.data(), &length);
  text.resize(length);
  return absl::UnavailableError(absl::StrCat("MPI failed: ", text));
}

bool Library::SaysTryAgain(int code) const {
  int error_class = 0;
  return code != 0 && Error_class(code, &error_class) == 0 && error_class == kTryAgain;
}

}  // namespace kiln::mpi
