#include "xla/backends/gpu/warp_kernel.h"

#include "absl/strings/str_join.h"
#include "llvm/IR/Module.h"
#include "xla/backends/gpu/warp_code.h"

namespace kiln::gpu {
namespace {

constexpr std::string_view kTarget = "kiln_warp_kernel";

}  // namespace

Values WarpKernels::Call(Builder& builder, WarpKernel kernel, Values operands, Shapes results,
                         bool updates_first_operand) {
  absl::StrAppend(&kernel.text, " (", absl::StrJoin(ShapesOf(operands), ", "), ") -> (",
                  absl::StrJoin(results, ", "), ")\n");
  CustomCall call{.target = std::string(kTarget), .api_version = 1, .opaque = kernel.text};
  if (updates_first_operand) call.aliases = {{0, 0}};
  kernels_.try_emplace(call.opaque, std::move(kernel));
  return builder.Add({Opcode::kCustomCall, std::move(results), std::move(operands), std::move(call)})
      ->results();
}

const WarpKernel* WarpKernels::Find(const Step& step) const {
  const CustomCall* const call =
      step.instruction ? std::get_if<CustomCall>(&step.instruction->attributes) : nullptr;
  const auto found = call && call->target == kTarget ? kernels_.find(call->opaque) : kernels_.end();
  return found == kernels_.end() ? nullptr : &found->second;
}

void WarpKernels::Emit(const Function& function, const Target& target, llvm::Module& module) const {
  const WarpKernel& kernel = *Find(*function.step);
  const Instruction& call = *function.step->instruction;
  KernelSignature signature{function.symbol, kernel.threads};
  for (const Value operand : call.operands) {
    signature.arguments.push_back({operand.shape().byte_size(), true});
  }
  for (const Shape& shape : call.shapes) signature.arguments.push_back({shape.byte_size(), false});
  llvm::IRBuilder<> builder(module.getContext());
  const std::unique_ptr<Dialect> dialect = Dialect::Create(architecture_, signature, module, builder);
  WarpCode code(builder, *dialect, target.element_features, architecture_.warp_size);
  kernel.emit(code);
  dialect->Finish();
}

}  // namespace kiln::gpu
