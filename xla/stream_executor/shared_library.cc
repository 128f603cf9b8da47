#include "xla/stream_executor/shared_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

using Path = std::filesystem::path;

// Kiln's own library is in a package of site-packages, where pip also puts nvidia/cublas/lib and the like.
void AddPipFolders(std::vector<Path>& folders) {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&AddPipFolders), &self) == 0) return;
  const Path packages = Path(self.dli_fname).parent_path().parent_path();
  if (!packages.is_absolute()) return;
  std::vector<Path> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(packages / "nvidia", error), end; !error && entry != end;
       entry.increment(error)) {
    found.push_back(entry->path() / "lib");
  }
  std::ranges::sort(found);
  folders.insert(folders.end(), found.begin(), found.end());
}

void AddToolkitFolders(const char* variable, const char* usual_root, std::vector<Path>& folders) {
  for (const char* root : {static_cast<const char*>(std::getenv(variable)), usual_root}) {
    if (root == nullptr || *root == '\0') continue;
    folders.push_back(Path(root) / "lib64");
    folders.push_back(Path(root) / "lib");
  }
}

}  // namespace

absl::StatusOr<SharedLibrary> SharedLibrary::Open(absl::Span<const std::string_view> names) {
  constexpr int kFlags = RTLD_LAZY | RTLD_LOCAL;
  // Two versions of one library in a process would each get the other's handles.
  for (const std::string& name : std::vector<std::string>(names.begin(), names.end())) {
    if (void* const handle = dlopen(name.c_str(), kFlags | RTLD_NOLOAD)) return SharedLibrary(handle, name);
  }
  std::vector<Path> folders = {""};
  AddPipFolders(folders);
  AddToolkitFolders("CUDA_HOME", "/usr/local/cuda", folders);
  AddToolkitFolders("ROCM_PATH", "/opt/rocm", folders);
  std::string reasons;
  for (const std::string_view name : names) {
    for (const Path& folder : folders) {
      const Path path = folder / name;
      if (std::error_code error; !folder.empty() && !std::filesystem::exists(path, error)) continue;
      if (void* const handle = dlopen(path.c_str(), kFlags)) return SharedLibrary(handle, std::string(name));
      absl::StrAppend(&reasons, reasons.empty() ? "" : "; ", dlerror());
    }
  }
  return absl::NotFoundError(reasons);
}

void* SharedLibrary::Find(const char* symbol) const { return dlsym(handle_, symbol); }

absl::Status SharedLibrary::Lacks(const char* symbol) const {
  return absl::NotFoundError(absl::StrCat(name_, " has no function ", symbol, ". It may be too old."));
}

}  // namespace kiln
