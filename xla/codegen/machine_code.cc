#include "xla/codegen/machine_code.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

bool IsPtx(const Target& target) { return absl::StartsWith(target.triple, "nvptx"); }

void InitializeLlvmTarget(const Target& target) {
  static absl::once_flag x86, ptx;
  if (IsPtx(target)) {
    absl::call_once(ptx, [] {
      LLVMInitializeNVPTXTargetInfo();
      LLVMInitializeNVPTXTarget();
      LLVMInitializeNVPTXTargetMC();
      LLVMInitializeNVPTXAsmPrinter();
    });
  } else {
    absl::call_once(x86, [] {
      LLVMInitializeX86TargetInfo();
      LLVMInitializeX86Target();
      LLVMInitializeX86TargetMC();
      LLVMInitializeX86AsmPrinter();
    });
  }
}

}  // namespace

absl::StatusOr<std::string> EmitMachineCode(llvm::Module& module, const Target& target, CodeForm form) {
  InitializeLlvmTarget(target);
  std::string error;
  const llvm::Triple triple(target.triple);
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) return InvalidArgument(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  const std::string features = target.features.empty() ? "" : "+" + absl::StrJoin(target.features, ",+");
  const std::unique_ptr<llvm::TargetMachine> machine(
      backend->createTargetMachine(triple, IsPtx(target) ? target.cpu : "x86-64", features, options,
                                   llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    if (!IsPtx(target)) function.addFnAttr("tune-cpu", target.cpu);
  }
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  const auto file_type =
      form == CodeForm::kObject ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, file_type)) {
    return Unimplemented("LLVM has no object files for ", target.triple);
  }
  passes.run(module);
  return std::string(code);
}

}  // namespace kiln
