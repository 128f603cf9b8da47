#include "xla/codegen/gpu_targets.h"

#include <string>

#include "absl/base/call_once.h"
#include "llvm/Support/TargetSelect.h"

namespace kiln {
namespace {

Target GpuTarget(std::string_view triple, std::string_view architecture) {
  return {.triple = std::string(triple),
          .cpu = std::string(architecture),
          .element_features = {.fused_multiply_add = true, .half_conversions = true},
          .vector_bytes = 16};
}

}  // namespace

Target PtxTarget(std::string_view architecture) {
  static absl::once_flag once;
  absl::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  Target target = GpuTarget("nvptx64-nvidia-cuda", architecture);
  target.features = {"ptx80"};  // The latest that the driver of CUDA 12.0 compiles.
  return target;
}

Target AmdGpuTarget(std::string_view architecture) {
  static absl::once_flag once;
  absl::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
  });
  return GpuTarget("amdgcn-amd-amdhsa", architecture);
}

}  // namespace kiln
