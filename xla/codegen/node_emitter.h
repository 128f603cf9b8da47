// From the expressions of the kernel IR to LLVM IR, for every target.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/codegen/control_flow.h"
#include "xla/codegen/target.h"
#include "xla/codegen/vectors.h"
#include "xla/kernel/program.h"

namespace kiln {

// A schedule vectorises a loop by putting one of these variables in its place. Whatever depends on one is a
// vector, in which only as many lanes are active as the variable's extent.
inline constexpr int kLaneVariable = kFirstScheduleVariable;
inline constexpr int kPartialLaneVariable = kFirstScheduleVariable + 1;

// Emits the nodes of one stage. Each is emitted once, in the outermost loop that binds all its variables,
// so the IR needs no further pass to hoist or share it.
class NodeEmitter {
 public:
  using ArrayAddress = std::function<llvm::Value*(ArrayId)>;

  NodeEmitter(ControlFlow* flow, const Program* program, const Target* target, ArrayAddress address,
              int lanes = 1);

  // Runs `body` with the variable bound to an integer, at the current depth.
  void With(int variable, llvm::Value* value, absl::FunctionRef<void()> body);
  void Bind(int variable, llvm::Value* value);  // For good.
  void set_partial_lanes(int active) { partial_lanes_ = active; }
  // For GPUs, where 64-bit arithmetic takes several instructions: an index has 32 bits wherever it fits them.
  // An address also shows LLVM all the alignment that it has.
  void UseNarrowIndices() { narrow_ = true; }
  // Loads of this array are never hoisted, since the stage changes it as it goes.
  void MarkUpdated(ArrayId array) { updated_.push_back(array); }
  // Operations like this one, but for those with a constant operand, share one copy of their code.
  void CallInsteadOfInlining(const Node* elementwise) { called_.push_back(elementwise); }

  // A scalar, unless the node depends on a lane variable.
  llvm::Value* Emit(const Node* node);
  llvm::Value* EmitVector(const Node* node);
  llvm::Value* EmitIndex(const Index& index);  // An i64, of an index that has no lanes.
  llvm::Value* EmitAddress(ArrayId array, const Index& position);
  // The store's value must have been emitted, or be given.
  void EmitStore(const Store& store, llvm::Value* value);

  // Applies a combiner at the builder's position.
  LlvmValues Combine(const Combiner& combiner, const LlvmValues& first, const LlvmValues& second);
  // The same for partial results, which may come in either order.
  LlvmValues Merge(const Combiner& combiner, const LlvmValues& first, const LlvmValues& second);
  LlvmValues MergeLanes(const Combiner& combiner, LlvmValues vectors);  // Gives scalars.

 private:
  using Key = std::tuple<const void*, const void*, int64_t>;

  int LevelOf(VariableSet variables) const;
  int LevelOf(const Node* node);
  bool ReadsUpdated(const Node* node);
  int LevelOfTerms(const Index& index);
  llvm::Value* Cached(const Key& key, int level, absl::FunctionRef<llvm::Value*()> emit);

  llvm::Value* Compute(const Node& node);
  llvm::Value* ComputeDivision(const Node& node);
  llvm::Value* ComputeLoad(const Node& node);
  llvm::Value* ComputeGuardedVector(const Node& load);
  // An address at which all lanes may be read. For a vector that overhangs its array, that is in a padded
  // copy.
  llvm::Value* WithinBounds(ArrayId array, const LaneAccess& access);

  llvm::Value* Apply(const Node& node, absl::Span<llvm::Value* const> operands);
  llvm::Value* ApplyInline(const Node& node, absl::Span<llvm::Value* const> operands);
  llvm::Function* SharedCopy(const Node& node, absl::Span<llvm::Value* const> operands);
  // Adds the terms of `index` to an integer or an address, outermost first.
  llvm::Value* Accumulate(llvm::Value* start, const Index& index, int64_t scale, int bits = 64);
  llvm::Value* EmitNarrowAddress(ArrayId array, const Index& position);
  int BitsOf(VariableSet variables, Range range) const;
  // Any index as integers of a width that holds it: scalar or vector.
  llvm::Value* EmitInteger(const Index& index, int bits);
  LaneAccess Locate(ArrayId array, ElementType type, const Index& position, const Node* guard);

  ControlFlow& flow_;
  llvm::IRBuilder<>& builder_;
  const Program& program_;
  const Target& target_;
  ArrayAddress address_;
  const int lanes_;
  const int root_level_;
  int partial_lanes_ = 0;
  bool narrow_ = false;
  std::array<llvm::Value*, 64> variables_ = {};
  std::array<int, 64> levels_ = {};
  Nodes called_;
  std::vector<ArrayId> updated_;
  absl::flat_hash_map<const Node*, bool> reads_updated_;
  // By level. A level is forgotten when the variable that opened it goes out of scope.
  std::vector<absl::flat_hash_map<Key, llvm::Value*>> cache_;
};

}  // namespace kiln
