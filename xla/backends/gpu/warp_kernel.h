// Kernels that are written by hand over a warp's lanes, where the kernel IR has no words for what they do.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "xla/backends/gpu/architecture.h"
#include "xla/backends/thunk_builder.h"
#include "xla/hlo/builder.h"

namespace llvm {
class Module;
}

namespace kiln::gpu {

class WarpCode;

struct WarpKernel {
  std::string text;  // With the shapes of its arguments, this must determine the code.
  int64_t blocks;
  int threads;
  int64_t shared_bytes = 0;
  int64_t flops = 0;
  std::function<void(WarpCode&)> emit;  // Its arguments are the call's operands, then its results.
};

// Those of one program, in which they stand as custom calls.
class WarpKernels {
 public:
  explicit WarpKernels(const Architecture& architecture) : architecture_(architecture) {}

  const Architecture& architecture() const { return architecture_; }

  // With `updates_first_operand`, that and the first result are one array.
  Values Call(Builder& builder, WarpKernel kernel, Values operands, Shapes results,
              bool updates_first_operand = false);
  const WarpKernel* Find(const Step& step) const;  // Null for any other step.
  void Emit(const Function& function, const Target& target, llvm::Module& module) const;

 private:
  const Architecture architecture_;
  absl::node_hash_map<std::string, WarpKernel> kernels_;  // By text.
};

}  // namespace kiln::gpu
