#include "xla/codegen/machine_code.h"

#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"
#include "xla/codegen/llvm_passes.h"

namespace kiln {
namespace {

bool IsX86(const Target& target) { return target.triple.starts_with("x86"); }
bool IsPtx(const Target& target) { return target.triple.starts_with("nvptx"); }
bool IsGpu(const Target& target) { return IsPtx(target) || target.triple.starts_with("amdgcn"); }

// Only from the default level on do the GPU back ends join neighbouring loads and stores.
llvm::CodeGenOptLevel LevelOf(const Target& target) {
  if (!target.optimizes) return llvm::CodeGenOptLevel::None;
  return IsGpu(target) ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::Less;
}

std::unique_ptr<llvm::TargetMachine> CreateMachine(const Target& target) {
  const llvm::Triple triple(target.triple);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  CHECK(backend != nullptr) << error;
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  const std::string features = target.features.empty() ? "" : "+" + absl::StrJoin(target.features, ",+");
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, IsX86(target) ? "x86-64" : target.cpu, features, options,
                                   llvm::Reloc::PIC_, llvm::CodeModel::Small, LevelOf(target)));
}

// Compiles any number of modules, one at a time. Setting it up costs more than compiling a small one.
class Compiler {
 public:
  Compiler(const Target& target, CodeForm form) : target_(target), machine_(CreateMachine(target)) {
    passes_ = !IsX86(target) || !target.optimizes ? std::make_unique<llvm::legacy::PassManager>()
                                                  : std::make_unique<LeanPassManager>();
    passes_->add(assumptions_);
    const auto file_type =
        form == CodeForm::kObject ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    CHECK(!machine_->addPassesToEmitFile(*passes_, stream_, /*DwoOut=*/nullptr, file_type));
  }

  std::string Compile(llvm::Module& module) {
    module.setTargetTriple(machine_->getTargetTriple());
    module.setDataLayout(machine_->createDataLayout());
    for (llvm::Function& function : module) {
      if (function.isIntrinsic()) continue;
      function.setDoesNotThrow();
      if (IsX86(target_)) function.addFnAttr("tune-cpu", target_.cpu);
    }
    if (target_.optimizes) OptimizeSmallLoops(module);
    passes_->run(module);
    assumptions_->releaseMemory();  // It would otherwise watch the module's functions from another thread.
    std::string code(code_);
    code_.clear();
    return code;
  }

 private:
  void OptimizeSmallLoops(llvm::Module& module) {
    std::optional<llvm::legacy::FunctionPassManager> passes;
    for (llvm::Function& function : module) {
      if (!function.hasFnAttribute(kSmallLoopsAttribute)) continue;
      if (!passes) {
        passes.emplace(&module);
        passes->add(llvm::createTargetTransformInfoWrapperPass(machine_->getTargetIRAnalysis()));
        AddSmallLoopPasses(*passes);
        passes->doInitialization();
      }
      passes->run(function);
    }
  }

  Target target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallString<0> code_;
  llvm::raw_svector_ostream stream_{code_};
  llvm::AssumptionCacheTracker* assumptions_ = new llvm::AssumptionCacheTracker;  // Owned by `passes_`.
  std::unique_ptr<llvm::legacy::PassManager> passes_;
};

// The compilers of CPU object files that no thread is using.
class CompilerPool {
 public:
  std::string Compile(llvm::Module& module, const Target& target) {
    const Key key = {target.triple, target.cpu, target.features, target.optimizes};
    std::unique_ptr<Compiler> compiler = Take(key);
    if (compiler == nullptr) compiler = std::make_unique<Compiler>(target, CodeForm::kObject);
    std::string code = compiler->Compile(module);
    const std::lock_guard lock(mutex_);
    idle_[key].push_back(std::move(compiler));
    return code;
  }

 private:
  using Key = std::tuple<std::string, std::string, std::vector<std::string>, bool>;

  std::unique_ptr<Compiler> Take(const Key& key) {
    const std::lock_guard lock(mutex_);
    std::vector<std::unique_ptr<Compiler>>& idle = idle_[key];
    if (idle.empty()) return nullptr;
    std::unique_ptr<Compiler> compiler = std::move(idle.back());
    idle.pop_back();
    return compiler;
  }

  ForkSafeMutex mutex_;
  absl::flat_hash_map<Key, std::vector<std::unique_ptr<Compiler>>> idle_;
};

}  // namespace

absl::StatusOr<std::string> EmitMachineCode(llvm::Module& module, const Target& target, CodeForm form) {
  if (IsPtx(target) && form == CodeForm::kObject) {
    return Unimplemented("PTX has no object form: compile it to assembly");
  }
  if (form == CodeForm::kAssembly || IsGpu(target)) return Compiler(target, form).Compile(module);
  static auto* const pool = new CompilerPool;
  return pool->Compile(module, target);
}

}  // namespace kiln
