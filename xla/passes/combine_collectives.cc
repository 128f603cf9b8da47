// One forward walk. A small collective stays open for others to join, and whatever depends on an open one is
// held back behind it. All close when a collective that would join them is itself held back.
#include "xla/passes/combine_collectives.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "xla/hlo/combiners.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

constexpr size_t kMostOpen = 16;  // Keeps the search among them short.

int64_t BytesOf(const Instruction& collective) {
  return std::max(collective.operands[0].shape().byte_size(), collective.shape().byte_size());
}

bool AreAlike(const Instruction& a, const Instruction& b) {
  if (a.opcode != b.opcode || a.attributes != b.attributes) return false;
  return a.regions.empty() ||
         (a.shape().type == b.shape().type && BinaryOpcodeOf(*a.regions[0]) == BinaryOpcodeOf(*b.regions[0]));
}

class Combiner {
 public:
  explicit Combiner(int64_t threshold) : threshold_(threshold) {}

  bool Run(Computation& computation) {
    for (std::unique_ptr<Instruction>& instruction : computation.instructions) Place(instruction);
    Close();
    Redirect(computation.results);
    computation.instructions = std::move(order_);
    return !merged_.empty();
  }

 private:
  struct Open {
    Instruction* collective;
    int64_t bytes;
  };

  void Place(std::unique_ptr<Instruction>& owner) {
    Instruction& instruction = *owner;
    Redirect(instruction.operands);
    const bool has_effect = !open_.empty() && instruction.HasSideEffect();
    const bool must_wait =
        (has_effect && holds_effect_) || std::ranges::any_of(instruction.operands, [&](Value operand) {
          return held_.contains(operand.instruction);
        });
    if (IsCollective(instruction.opcode) && instruction.opcode != Opcode::kRaggedAllToAll &&
        instruction.operands.size() == 1 && BytesOf(instruction) < threshold_) {
      if (must_wait) Close();
      if (Join(instruction)) return;
      if (open_.empty()) first_held_ = last_joined_ = order_.size();
      open_.push_back({&instruction, BytesOf(instruction)});
      held_.insert(&instruction);
    } else if (must_wait) {
      held_.insert(&instruction);
      holds_effect_ |= has_effect;
    }
    order_.push_back(std::move(owner));
  }

  bool Join(Instruction& collective) {
    const auto open =
        std::ranges::find_if(open_, [&](const Open& each) { return AreAlike(*each.collective, collective); });
    if (open == open_.end() ? open_.size() == kMostOpen : open->bytes + BytesOf(collective) > threshold_) {
      Close();
      return false;
    }
    if (open == open_.end()) return false;
    Instruction& combined = *open->collective;
    merged_[&collective] = combined.result(static_cast<int>(combined.shapes.size()));
    combined.operands.push_back(collective.operands[0]);
    combined.shapes.push_back(collective.shape());
    open->bytes += BytesOf(collective);
    last_joined_ = order_.size();
    return true;
  }

  // Moves the open collectives, and what depends on them, behind the operands that they have gained.
  void Close() {
    if (open_.empty()) return;
    std::stable_partition(
        order_.begin() + first_held_, order_.begin() + last_joined_,
        [&](const std::unique_ptr<Instruction>& each) { return !held_.contains(each.get()); });
    open_.clear();
    held_.clear();
    holds_effect_ = false;
  }

  void Redirect(Values& values) const {
    for (Value& value : values) {
      if (const auto found = merged_.find(value.instruction); found != merged_.end()) value = found->second;
    }
  }

  const int64_t threshold_;
  std::vector<std::unique_ptr<Instruction>> order_;
  std::vector<Open> open_;
  absl::flat_hash_set<const Instruction*> held_;
  bool holds_effect_ = false;
  size_t first_held_ = 0, last_joined_ = 0;  // Positions in `order_`.
  absl::flat_hash_map<const Instruction*, Value> merged_;
};

}  // namespace

absl::StatusOr<bool> CombineCollectives(Module& module, const Options& options) {
  if (module.device_count() == 1) return false;
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    changed |= Combiner(options.gpu_all_reduce_combine_threshold_bytes).Run(computation);
  });
  return changed;
}

}  // namespace kiln
