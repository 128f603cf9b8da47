#include "xla/runtime/onednn/library.h"

#include <dlfcn.h>

#include "absl/base/no_destructor.h"
#include "xla/base/status.h"

namespace kiln::onednn {
namespace {

absl::StatusOr<Library> Load() {
  // The run path leads to the wheel's copy, or in a build tree to the toolchain's.
  void* handle = dlopen("libkiln_dnnl.so.3", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string error = dlerror();
    handle = dlopen("libdnnl.so.3", RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
      return absl::UnavailableError(absl::StrCat("Cannot load oneDNN: ", error, "; ", dlerror()));
    }
  }
  Library library;
#define KILN_FIND(name)                                                                  \
  library.name = reinterpret_cast<decltype(library.name)>(dlsym(handle, "dnnl_" #name)); \
  if (library.name == nullptr) return absl::UnavailableError("This build of oneDNN lacks dnnl_" #name);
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
