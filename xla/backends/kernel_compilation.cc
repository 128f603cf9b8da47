#include "xla/backends/kernel_compilation.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"
#include "xla/backends/interface.h"
#include "xla/backends/object_cache.h"
#include "xla/backends/thunk_text.h"
#include "xla/backends/transfers.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/codegen/machine_code.h"

namespace kiln {

absl::Status KernelCompilation::Plan(Module& module) {
  KILN_ASSIGN_OR_RETURN(dumper_, Dumper::Create(options_, module.name));
  const bool is_shared = module.device_count() > 1;
  if (is_shared) {
    description_.set_fingerprint(FingerprintOf(module));  // Before any pass that depends on the machine.
    description_.set_collective_timeout_seconds(options_.collective_timeout_seconds);
  }
  KILN_RETURN_IF_ERROR(Schedule(module));
  if (is_shared) OverlapTransfers(program_);
  KILN_ASSIGN_OR_RETURN(functions_, BuildThunks(program_, options_, *this, description_));
  DescribeInterface(module, program_, description_);
  return absl::OkStatus();
}

absl::StatusOr<std::string> KernelCompilation::List(Listing listing) {
  if (listing == Listing::kThunks) return ThunksToText(description_);
  std::string text;
  if (listing == Listing::kKernels) {
    for (const Function& function : functions_) {
      absl::StrAppend(&text, "// ", function.symbol, "\n", function.text, "\n");
    }
    return text;
  }
  llvm::LLVMContext context;
  llvm::Module module("kiln", context);
  for (const Function& function : functions_) Emit(function, module);
  if (listing == Listing::kAssembly) return EmitMachineCode(module, target_, CodeForm::kAssembly);
  llvm::raw_string_ostream(text) << module;
  return text;
}

absl::StatusOr<Artifact> KernelCompilation::Finish() && {
  if (dumper_.enabled()) KILN_RETURN_IF_ERROR(Dump());
  if (options_.dump_hlo_as_proto) {
    KILN_RETURN_IF_ERROR(dumper_.Write("thunks.pb", [&] { return description_.SerializeAsString(); }));
  }
  // The longest first, so that the threads finish together.
  std::ranges::stable_sort(functions_, std::greater(), [](const Function& each) { return each.text.size(); });
  std::vector<absl::StatusOr<std::string>> objects(functions_.size());
  const int64_t parts = std::clamp<int64_t>(options_.cpu_parallel_codegen_split_count, 1, ThreadCount());
  std::atomic<size_t> next = 0;
  KILN_RETURN_IF_ERROR(TryInParallel(std::min(parts, std::ssize(functions_)), [&](int64_t) {
    std::optional<llvm::LLVMContext> context;
    for (size_t i = next++; i < functions_.size(); i = next++) {
      objects[functions_[i].number] = ObjectOf(functions_[i], context);
    }
    return absl::OkStatus();
  }));
  Artifact artifact{.program = std::move(description_), .constants = std::move(program_.constants)};
  for (absl::StatusOr<std::string>& object : objects) {
    KILN_ASSIGN_OR_RETURN(artifact.objects.emplace_back(), std::move(object));
  }
  return artifact;
}

absl::StatusOr<std::string> KernelCompilation::MakeObject(llvm::Module& module) const {
  return EmitMachineCode(module, target_, CodeForm::kObject);
}

absl::StatusOr<std::string> KernelCompilation::ObjectOf(const Function& function,
                                                        std::optional<llvm::LLVMContext>& context) {
  const std::string key = KeyOf(function);
  if (std::optional<std::string> object = FindObject(target_, key)) return *std::move(object);
  llvm::Module module("kiln", context ? *context : context.emplace());
  {
    const std::lock_guard lock(graph_mutex_);
    Emit(function, module);
  }
  KILN_ASSIGN_OR_RETURN(std::string object, MakeObject(module));
  KeepObject(target_, key, object);
  return object;
}

absl::Status KernelCompilation::Dump() {
  for (const auto& [listing, label] :
       {std::pair(Listing::kKernels, "kernels.txt"), std::pair(Listing::kThunks, "thunks.txt"),
        std::pair(Listing::kLlvm, "ll"), std::pair(Listing::kAssembly, "s")}) {
    KILN_ASSIGN_OR_RETURN(const std::string text, List(listing));
    KILN_RETURN_IF_ERROR(dumper_.Write(label, [&] { return text; }));
  }
  return absl::OkStatus();
}

}  // namespace kiln
