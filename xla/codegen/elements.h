// What each element type and elementwise operation means in LLVM IR, for every target.
//
// All functions work on scalars and on fixed vectors of any length. In registers, pred is i1, an integer
// narrower than a byte is an i8 extended as its type says, a float narrower than f32 is an f32 that holds
// its value exactly, and a complex number is a struct of its real and its imaginary part.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "llvm/IR/IRBuilder.h"
#include "xla/base/literal.h"
#include "xla/codegen/element_features.h"
#include "xla/hlo/attributes.h"
#include "xla/hlo/opcode.h"

namespace kiln {

// One lane gives a scalar type.
llvm::Type* RegisterType(llvm::LLVMContext& context, ElementType type, int lanes);
// An integer or float of the type's byte width. For a complex type, that of one part.
llvm::Type* MemoryType(llvm::LLVMContext& context, ElementType type, int lanes);

// Between the two forms, for real types.
llvm::Value* FromMemory(llvm::IRBuilderBase& builder, const ElementFeatures& features, ElementType type,
                        llvm::Value* stored);
llvm::Value* ToMemory(llvm::IRBuilderBase& builder, const ElementFeatures& features, ElementType type,
                      llvm::Value* value);

llvm::Constant* ElementConstant(llvm::LLVMContext& context, const Literal& scalar, int lanes);

// Operands are in register form and have the same number of lanes. `operand_type` is that of the last one.
// Never traps, whatever a lane holds. May add basic blocks, for rarely taken paths: the builder must be at
// the end of its block, and is left at the end of the last one.
llvm::Value* EmitElementwise(llvm::IRBuilderBase& builder, const ElementFeatures& features, Opcode opcode,
                             const Attributes& attributes, ElementType operand_type, ElementType result_type,
                             absl::Span<llvm::Value* const> operands);

}  // namespace kiln
