#include "xla/backends/gpu/module_image.h"

#include <cstdlib>
#include <vector>

#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/codegen/external_tools.h"
#include "xla/codegen/machine_code.h"

namespace kiln::gpu {
namespace {

// Runs `command INPUT -o OUTPUT`.
absl::StatusOr<std::string> Convert(std::string_view input, std::string_view name,
                                    std::vector<std::string> command) {
  KILN_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  KILN_RETURN_IF_ERROR(WriteFile(folder.PathOf(name), input, Flush::kNo));
  command.insert(command.end(), {folder.PathOf(name), "-o", folder.PathOf("image")});
  KILN_RETURN_IF_ERROR(RunProgram(command));
  return ReadFile(folder.PathOf("image"));
}

absl::StatusOr<std::string> LinkCodeObject(std::string_view object) {
  const char* const rocm = std::getenv("ROCM_PATH");
  const absl::StatusOr<std::string> linker =
      FindProgram("ld.lld", {absl::StrCat(rocm ? rocm : "/opt/rocm", "/llvm/bin")});
  absl::StatusOr<std::string> linked =
      linker.ok() ? Convert(object, "kernel.o", {*linker, "--shared", "--no-undefined", "--threads=1"})
                  : linker;
  if (linked.ok()) return linked;
  return absl::FailedPreconditionError(
      absl::StrCat("code for an AMD GPU is linked by ld.lld 15 or later, from ROCM_PATH or else PATH: ",
                   linked.status().message()));
}

}  // namespace

absl::StatusOr<std::string> MakeModuleImage(llvm::Module& module, const Architecture& architecture,
                                            const Target& target, const Options& options) {
  const bool is_nvidia = architecture.vendor == Architecture::Vendor::kNvidia;
  KILN_ASSIGN_OR_RETURN(std::string code,
                        EmitMachineCode(module, target, is_nvidia ? CodeForm::kAssembly : CodeForm::kObject));
  if (architecture.vendor == Architecture::Vendor::kAmd) return LinkCodeObject(code);
  if (!is_nvidia || options.gpu_cuda_data_dir.empty()) return code;
  return Convert(code, "kernel.ptx",
                 {options.gpu_cuda_data_dir + "/bin/ptxas", "-arch=" + architecture.name});
}

}  // namespace kiln::gpu
