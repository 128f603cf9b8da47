// From LLVM IR to machine code.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "xla/codegen/target.h"

namespace llvm {
class Module;
}

namespace kiln {

enum class CodeForm {
  kObject,    // ELF: position-independent, in the small code model, with no unwind tables.
  kAssembly,  // PTX for an NVIDIA target, which has no other form.
};

// IR is taken to be optimised already, except in functions with this attribute: long-running loops over tiny
// arrays in allocas, whose elements should end up in registers.
inline constexpr char kSmallLoopsAttribute[] = "kiln-small-loops";

// Sets the module's triple, data layout and function attributes, and leaves its code changed. Floating-point
// operations are contracted or reordered only where their own flags allow it. Modules of different
// LLVMContexts may be compiled at the same time.
absl::StatusOr<std::string> EmitMachineCode(llvm::Module& module, const Target& target, CodeForm form);

}  // namespace kiln
