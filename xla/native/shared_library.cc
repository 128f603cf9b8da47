#include "xla/native/shared_library.h"

#include <cstdlib>
#include <vector>

#include "absl/strings/str_join.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/codegen/external_tools.h"

namespace kiln::native {
namespace {

// C compilers come first, since they know where the C library is.
std::vector<std::string> LinkersFor(std::string_view architecture) {
  if (const char* const chosen = std::getenv("KILN_LINKER"); chosen != nullptr && *chosen != '\0') {
    return {chosen};
  }
  if (architecture == "aarch64") return {"aarch64-linux-gnu-gcc", "ld.lld", "aarch64-linux-gnu-ld"};
  return {"cc", "gcc", "clang", "ld.lld", "ld"};
}

bool IsBareLinker(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.ends_with("ld") || name.starts_with("ld.");
}

absl::StatusOr<std::string> FindLinker(std::string_view architecture) {
  const std::vector<std::string> names = LinkersFor(architecture);
  for (const std::string& name : names) {
    if (name.find('/') != std::string::npos) return name;
    if (absl::StatusOr<std::string> path = FindProgram(name); path.ok()) return path;
  }
  return absl::NotFoundError(
      absl::StrCat("a shared library needs a linker, and PATH has none of: ", absl::StrJoin(names, ", "),
                   ". Install one, name one in KILN_LINKER, or emit an object, which needs none"));
}

}  // namespace

absl::StatusOr<std::string> LinkSharedLibrary(std::string_view object, std::string_view architecture,
                                              std::string_view soname) {
  KILN_ASSIGN_OR_RETURN(const std::string linker, FindLinker(architecture));
  KILN_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string input = folder.PathOf("model.o"), output = folder.PathOf("model.so");
  KILN_RETURN_IF_ERROR(WriteFile(input, object, Flush::kNo));
  std::vector<std::string> command = {linker, "-shared", "-o", output, input};
  // The library is never unloaded, since its threads outlive every call.
  for (const std::string& flag :
       {absl::StrCat("-soname=", soname), std::string("-znodelete"), std::string("--discard-locals")}) {
    if (!IsBareLinker(linker)) command.emplace_back("-Xlinker");
    command.push_back(flag);
  }
  if (!IsBareLinker(linker)) command.insert(command.end(), {"-lm", "-pthread"});
  KILN_RETURN_IF_ERROR(RunProgram(command));
  return ReadFile(output);
}

}  // namespace kiln::native
