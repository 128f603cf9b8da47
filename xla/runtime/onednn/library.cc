#include "xla/runtime/onednn/library.h"

#include "absl/base/no_destructor.h"
#include "xla/base/status.h"
#include "xla/stream_executor/shared_library.h"

namespace kiln::onednn {
namespace {

absl::StatusOr<Library> Load() {
  // The run path leads to the wheel's copy, or in a build tree to the toolchain's. The first is asked for
  // alone, since another package may have loaded a build that cannot use Kiln's threads.
  absl::StatusOr<SharedLibrary> file = SharedLibrary::Open({"libkiln_dnnl.so.3"});
  if (!file.ok()) file = SharedLibrary::Open({"libkiln_dnnl.so.3", "libdnnl.so.3"});
  KILN_RETURN_IF_ERROR(file.status());
  Library library;
#define KILN_FIND(name) KILN_RETURN_IF_ERROR(file->Bind("dnnl_" #name, library.name));
  KILN_ONEDNN_FUNCTIONS(KILN_FIND)
#undef KILN_FIND

  KILN_RETURN_IF_ERROR(ToStatus(library.engine_create(&library.engine, dnnl_cpu, 0), "start"));
  KILN_RETURN_IF_ERROR(ToStatus(library.primitive_attr_create(&library.attributes), "start"));
  for (const dnnl_status_t status :
       {library.primitive_attr_set_deterministic(library.attributes, 1),
        library.primitive_attr_set_fpmath_mode(library.attributes, dnnl_fpmath_mode_strict),
        library.primitive_attr_set_scratchpad_mode(library.attributes, dnnl_scratchpad_mode_user)}) {
    KILN_RETURN_IF_ERROR(ToStatus(status, "take Kiln's settings"));
  }
  return library;
}

}  // namespace

const absl::StatusOr<Library>& Library::Get() {
  static const absl::NoDestructor<absl::StatusOr<Library>> library(Load());
  return *library;
}

absl::Status ToStatus(dnnl_status_t status, std::string_view action) {
  if (status == dnnl_success) return absl::OkStatus();
  const absl::StatusCode code = status == dnnl_out_of_memory   ? absl::StatusCode::kResourceExhausted
                                : status == dnnl_unimplemented ? absl::StatusCode::kUnimplemented
                                                               : absl::StatusCode::kInternal;
  return absl::Status(code, absl::StrCat("oneDNN cannot ", action, " (status ", status, ")"));
}

}  // namespace kiln::onednn
