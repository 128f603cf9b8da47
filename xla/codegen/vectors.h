// Moving elements between lanes, and between lanes and memory. A complex value is handled part by part.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "llvm/IR/IRBuilder.h"
#include "xla/base/element_type.h"
#include "xla/codegen/target.h"

namespace kiln {

// Up to this stride, a vector is loaded or stored as one contiguous span and shuffled.
inline constexpr int64_t kMaxShuffledStride = 8;

// Applies `function` to matching parts of `a` and `b`, which may be null.
llvm::Value* MapParts(llvm::IRBuilderBase& builder, llvm::Value* a, llvm::Value* b,
                      absl::FunctionRef<llvm::Value*(llvm::Value*, llvm::Value*)> function);
int LanesOf(const llvm::Value* value);
llvm::Value* Splat(llvm::IRBuilderBase& builder, llvm::Value* value, int lanes);  // A vector stays as it is.
llvm::Value* ExtractLane(llvm::IRBuilderBase& builder, llvm::Value* vector, int lane);
// Lane i of the result is lane source(i) of `a` followed by `b`, or undefined where that is -1.
llvm::Value* Shuffle(llvm::IRBuilderBase& builder, llvm::Value* a, llvm::Value* b, int lanes,
                     absl::FunctionRef<int(int)> source);
llvm::Value* SelectLanes(llvm::IRBuilderBase& builder, llvm::Value* mask, llvm::Value* on_true,
                         llvm::Value* on_false);
llvm::Constant* LaneMask(llvm::IRBuilderBase& builder, int lanes, absl::FunctionRef<bool(int)> is_set);

// Which elements of memory the lanes of a vector stand for.
struct LaneAccess {
  ElementType type;
  llvm::Value* address;  // Of lane 0, if `offsets` is null.
  int lanes = 1;
  int active = 1;                  // Only these first lanes touch memory.
  int64_t stride = 1;              // In elements.
  llvm::Value* offsets = nullptr;  // In elements from `address`, in place of a stride.
  llvm::Value* mask = nullptr;
  // The array is small enough that a load will soon follow the store, and a masked store cannot be forwarded.
  bool is_tiny = false;
};

// Values are in register form. Lanes that are inactive or masked off load as zero or as anything.
llvm::Value* EmitLoad(llvm::IRBuilderBase& builder, const Target& target, const LaneAccess& access);
void EmitStore(llvm::IRBuilderBase& builder, const Target& target, const LaneAccess& access,
               llvm::Value* value);

}  // namespace kiln
