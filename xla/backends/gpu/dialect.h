// The little of a kernel's LLVM IR that differs between NVIDIA, AMD and the emulator.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "llvm/IR/IRBuilder.h"
#include "xla/backends/gpu/architecture.h"
#include "xla/base/element_type.h"
#include "xla/codegen/control_flow.h"

namespace kiln::gpu {

struct KernelSignature {
  struct Argument {
    int64_t bytes;
    bool is_read_only;
  };
  std::string name;
  int threads;  // In a block.
  std::vector<Argument> arguments;
};

// One kernel in the making. Creating it adds the function to the module, and puts the builder at its start.
class Dialect {
 public:
  static std::unique_ptr<Dialect> Create(const Architecture& architecture, const KernelSignature& signature,
                                         llvm::Module& module, llvm::IRBuilder<>& builder);
  virtual ~Dialect() = default;

  llvm::Function& function() const { return *function_; }

  // Arrays, each aligned to kWidestAccessBytes. The addresses are valid throughout the kernel.
  virtual llvm::Value* Argument(int number) = 0;
  virtual llvm::Value* SharedArray(int64_t offset, int64_t bytes) = 0;
  llvm::Value* LocalArray(int64_t bytes);  // One thread's own.

  // These two are i32.
  virtual llvm::Value* ThreadNumber() = 0;
  virtual llvm::Value* BlockNumber() = 0;

  // Every thread of the block must come to it. What each has written is then visible to all.
  virtual void Barrier() = 0;
  // The i32 `word` of the lane whose number is `lane` modulo the warp's size. Every lane must take part.
  virtual llvm::Value* Shuffle(llvm::Value* word, llvm::Value* lane) = 0;
  // Of atomic operations that all blocks agree on.
  virtual llvm::SyncScope::ID DeviceScope() = 0;

  // The warp's matrix instruction, on this lane's elements of A, B and C in the vendor's order. It is 16 by 8
  // on NVIDIA GPUs, which round f32 factors to TF32, and 16 by 16 on AMD's. Factors are in their memory form.
  virtual LlvmValues MultiplyMatrices(ElementType type, const LlvmValues& a, const LlvmValues& b,
                                      const LlvmValues& c) = 0;
  // Starts a copy of `bytes`, a power of two up to 16, from global to shared memory. Both are aligned to
  // that. It writes zeros unless `is_needed`. Where the hardware cannot copy by itself, the copy is done at
  // once.
  virtual void StartCopy(llvm::Value* from, llvm::Value* to, int64_t bytes, llvm::Value* is_needed);
  virtual void AwaitCopies() {}  // Those of this thread.
  // Each of these is null if the hardware has no instruction for it.
  virtual llvm::Value* PowerOfTwo(llvm::Value*) { return nullptr; }  // Of an f32, to within 2 ULP.
  virtual llvm::Value* ToBfloat(llvm::Value*) { return nullptr; }    // Gives an i16.

  void Finish();  // Returns from the kernel.

 protected:
  explicit Dialect(llvm::IRBuilder<>& builder) : builder_(builder) {}

  void Begin(const std::string& name, llvm::ArrayRef<llvm::Type*> parameters, llvm::Module& module);
  llvm::IRBuilder<> AtEntry() const;
  llvm::Value* LoadOrZero(llvm::Value* address, int64_t bytes, llvm::Value* is_needed);
  llvm::Value* VectorOf(absl::Span<llvm::Value* const> elements);
  LlvmValues ElementsOf(llvm::Value* vector);
  virtual unsigned LocalAddressSpace() const { return 0; }
  virtual void Complete() {}

  llvm::IRBuilder<>& builder_;
  llvm::Function* function_ = nullptr;
};

std::unique_ptr<Dialect> NvidiaDialect(const KernelSignature&, llvm::Module&, llvm::IRBuilder<>&);
std::unique_ptr<Dialect> AmdDialect(const KernelSignature&, llvm::Module&, llvm::IRBuilder<>&);
std::unique_ptr<Dialect> EmulatorDialect(int warp_size, const KernelSignature&, llvm::Module&,
                                         llvm::IRBuilder<>&);

}  // namespace kiln::gpu
