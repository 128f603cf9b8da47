#include "xla/backends/cpu/weight_folding.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "xla/backends/backend.h"
#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"
#include "xla/runtime/executable.h"

namespace kiln::cpu {
namespace {

using enum Opcode;

constexpr int64_t kLeastWeightBytes = 16 << 10;

bool MayFold(const Instruction& instruction) {
  switch (instruction.opcode) {
    case kBroadcast:
    case kReshape:
    case kTranspose:
    case kReverse:
    case kSlice:
    case kConcatenate:
    case kConvert:
    case kReduce: return instruction.shapes.size() == 1;
    default: return IsElementwise(instruction.opcode);
  }
}

class Folder {
 public:
  explicit Folder(Computation& entry) : entry_(entry) {
    for (const std::unique_ptr<Instruction>& instruction : entry.instructions) Classify(*instruction);
  }

  absl::StatusOr<bool> Fold(const Options& options) {
    if (!has_weights_) return false;
    FindWanted();
    if (wanted_.empty() || Outgrows()) return false;
    Module module = Extract();
    KILN_ASSIGN_OR_RETURN(Artifact artifact,
                          CompileModule(module, ForFolding(options), {.is_standalone = true}));
    KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Executable> executable,
                          Executable::Load(std::move(artifact)));
    absl::flat_hash_map<const Instruction*, Literal> folded;
    std::vector<void*> results;
    for (const Instruction* instruction : wanted_) {
      results.push_back(
          folded.emplace(instruction, Literal(instruction->shape())).first->second.mutable_data());
    }
    KILN_RETURN_IF_ERROR(executable->Run(arguments_, results, {}));
    return Rewrite(entry_, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
      const auto found = folded.extract(&instruction);
      if (!found) return std::nullopt;
      return Values{builder.Constant(found.mapped())};
    });
  }

 private:
  // The same arithmetic, with nothing to show for it.
  static Options ForFolding(Options options) {
    options.dump_hlo_module_re = "^$";
    options.cpu_enable_xprof_traceme = false;
    return options;
  }

  void Classify(const Instruction& instruction) {
    if (instruction.opcode == kConstant) stored_bytes_[&instruction] = instruction.shape().byte_size();
    int64_t largest = 0, total = 0;
    bool is_known = MayFold(instruction);
    for (const Value operand : instruction.operands) {
      const auto found = stored_bytes_.find(operand.instruction);
      is_known &= found != stored_bytes_.end();
      if (found == stored_bytes_.end()) continue;
      largest = std::max(largest, found->second);
      total += found->second;
    }
    has_weights_ |=
        (instruction.opcode == kDot || instruction.opcode == kConvolution) && largest >= kLeastWeightBytes;
    if (!is_known) return;
    const int64_t bytes = instruction.opcode == kConcatenate ? total : largest;
    stored_bytes_[&instruction] = std::min(bytes, instruction.shape().byte_size());
  }

  // Widening quantised weights, or writing out a broadcast, would only add to what a run must read.
  bool IsWorthStoring(const Instruction& instruction) const {
    const auto found = stored_bytes_.find(&instruction);
    return found != stored_bytes_.end() && instruction.opcode != kConstant && found->second > 0 &&
           found->second == instruction.shape().byte_size();
  }

  // Finds the values to fold that the rest of the program reads, and what they are computed from.
  void FindWanted() {
    absl::flat_hash_set<const Instruction*> read;
    for (const Value result : entry_.results) read.insert(result.instruction);
    for (auto each = entry_.instructions.rbegin(); each != entry_.instructions.rend(); ++each) {
      const Instruction* const instruction = each->get();
      const bool is_read = read.contains(instruction) || !stored_bytes_.contains(instruction);
      const bool is_wanted = is_read && IsWorthStoring(*instruction);
      if (is_wanted) wanted_.push_back(instruction), needed_.insert(instruction);
      const bool is_needed = needed_.contains(instruction);
      for (const Value operand : instruction->operands) {
        if (is_read && !is_wanted) read.insert(operand.instruction);
        if (is_needed) needed_.insert(operand.instruction);
      }
    }
  }

  // Many values may be made of one constant.
  bool Outgrows() const {
    int64_t before = 0, after = 0;
    for (const Instruction* instruction : needed_) {
      before += instruction->opcode == kConstant ? instruction->shape().byte_size() : 0;
    }
    for (const Instruction* instruction : wanted_) after += instruction->shape().byte_size();
    return after > 2 * before;
  }

  // Arrays of constants become parameters, so that nothing is copied and nothing is left to fold.
  Module Extract() {
    Module module{.name = "weights", .entry = std::make_shared<Computation>()};
    Builder builder(module.entry.get());
    absl::flat_hash_map<const Instruction*, Value> copies;
    for (const std::unique_ptr<Instruction>& instruction : entry_.instructions) {
      if (!needed_.contains(instruction.get())) continue;
      if (instruction->opcode == kConstant && instruction->shape().rank() > 0) {
        arguments_.push_back(const_cast<std::byte*>(instruction->get<Literal>().bytes().data()));
        copies[instruction.get()] = builder.Parameter(instruction->shape());
        continue;
      }
      Instruction copy = *instruction;
      for (Value& operand : copy.operands) operand = copies.at(operand.instruction);
      for (std::shared_ptr<Computation>& region : copy.regions) region = region->Clone();
      copies[instruction.get()] = builder.Add(std::move(copy))->result();
    }
    for (const Instruction* instruction : wanted_) module.entry->results.push_back(copies.at(instruction));
    return module;
  }

  Computation& entry_;
  // For each instruction that follows from constants, the bytes of them that it stands for.
  absl::flat_hash_map<const Instruction*, int64_t> stored_bytes_;
  bool has_weights_ = false;
  std::vector<const Instruction*> wanted_;
  absl::flat_hash_set<const Instruction*> needed_;
  std::vector<void*> arguments_;
};

}  // namespace

absl::StatusOr<bool> FoldWeights(Module& module, const Options& options) {
  return Folder(*module.entry).Fold(options);
}

}  // namespace kiln::cpu
