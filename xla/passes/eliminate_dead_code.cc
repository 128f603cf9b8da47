#include "xla/passes/eliminate_dead_code.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"

namespace kiln {
namespace {

using Mask = std::vector<bool>;

bool RemoveDeadCode(Computation& computation);

// Keeps the items whose entry is set. The mask repeats along a longer list, each entry `run` times over.
template <typename List>
void Filter(List& list, const Mask& keep, size_t run = 1) {
  List kept;
  for (size_t i = 0; i < list.size(); ++i) {
    if (keep[i / run % keep.size()]) kept.push_back(std::move(list[i]));
  }
  list = std::move(kept);
}

// The parameters that go must be unused.
void FilterParameters(Computation& region, const Mask& keep, size_t run = 1) {
  std::erase_if(region.instructions, [&](const auto& instruction) {
    return instruction->opcode == Opcode::kParameter &&
           !keep[instruction->template get<Axis>().value / run % keep.size()];
  });
  Filter(region.parameters, keep, run);
  for (int64_t number = 0; Instruction* parameter : region.parameters) parameter->attributes = Axis{number++};
}

// Visits the number of each parameter that `roots` or the region's side effects depend on. The visitor may
// add roots.
void ForEachNeededParameter(const Computation& region, Values roots,
                            absl::FunctionRef<void(int64_t number, Values& roots)> visit) {
  for (const auto& instruction : region.instructions) {
    if (instruction->HasSideEffect()) roots.push_back(instruction->result());
  }
  absl::flat_hash_set<const Instruction*> seen;
  while (!roots.empty()) {
    const Instruction* instruction = roots.back().instruction;
    roots.pop_back();
    if (!seen.insert(instruction).second) continue;
    roots.insert(roots.end(), instruction->operands.begin(), instruction->operands.end());
    if (instruction->opcode == Opcode::kParameter) visit(instruction->get<Axis>().value, roots);
  }
}

void MarkNeededParameters(const Computation& region, Mask& live, size_t run = 1) {
  ForEachNeededParameter(region, region.results, [&](int64_t number, Values&) { live[number / run] = true; });
}

// For a region whose results come back as its parameters: adds the results that the live ones depend on.
void MarkFeedback(const Computation& region, Mask& live) {
  Values roots = region.results;
  Filter(roots, live);
  ForEachNeededParameter(region, roots, [&](int64_t number, Values& pending) {
    live[number % live.size()] = true;
    pending.push_back(region.results[number % live.size()]);
  });
}

bool IsFull(const Mask& mask) { return std::ranges::find(mask, false) == mask.end(); }

// Adds to `live` the results that the instruction itself needs. If any others remain, drops them and removes
// the dead code in its regions.
void DropResults(Instruction& instruction, Mask& live) {
  Computation* producer = nullptr;  // The region that has the instruction's results.
  const size_t run = instruction.opcode == Opcode::kSort ? 2 : 1;
  switch (instruction.opcode) {
    case Opcode::kConditional:
      for (const auto& branch : instruction.regions) {
        Filter(branch->results, live);
        RemoveDeadCode(*branch);
      }
      return Filter(instruction.shapes, live);
    case Opcode::kWhile: MarkNeededParameters(*instruction.regions[0], live); [[fallthrough]];
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kScan:
      producer = instruction.regions.back().get();
      MarkFeedback(*producer, live);
      break;
    case Opcode::kSort: MarkNeededParameters(*instruction.regions[0], live, run); break;
    case Opcode::kOptimizationBarrier: break;
    default: live.assign(live.size(), true);
  }
  if (IsFull(live)) return;
  Filter(instruction.operands, live);
  Filter(instruction.shapes, live);
  if (producer != nullptr) Filter(producer->results, live);
  for (const auto& region : instruction.regions) {
    RemoveDeadCode(*region);
    FilterParameters(*region, live, run);
  }
}

bool DropUnusedArguments(Instruction& conditional) {
  Mask used(conditional.operands.size() - 1, false);
  for (const auto& branch : conditional.regions) MarkNeededParameters(*branch, used);
  if (IsFull(used)) return false;
  for (const auto& branch : conditional.regions) FilterParameters(*branch, used);
  used.insert(used.begin(), true);
  Filter(conditional.operands, used);
  return true;
}

bool RemoveDeadCode(Computation& computation) {
  absl::flat_hash_set<Value> used(computation.results.begin(), computation.results.end(),
                                  computation.instructions.size());
  absl::flat_hash_map<Value, int> renumbered;
  bool changed = false;
  Mask live;
  for (auto& instruction : std::views::reverse(computation.instructions)) {
    if (instruction->opcode == Opcode::kParameter) continue;
    live.clear();
    for (int i = 0; i < instruction->shapes.size(); ++i) {
      live.push_back(used.contains(instruction->result(i)));
    }
    if (std::ranges::find(live, true) == live.end() && !instruction->HasSideEffect()) {
      instruction.reset();
      changed = true;
      continue;
    }
    if (!IsFull(live)) DropResults(*instruction, live);
    if (!IsFull(live)) {
      for (int i = 0, next = 0; i < live.size(); next += live[i++]) renumbered[instruction->result(i)] = next;
      changed = true;
    } else if (instruction->opcode !=
               Opcode::kCall) {  // A callee would be visited once for every path to it.
      for (const auto& region : instruction->regions) changed |= RemoveDeadCode(*region);
    }
    if (instruction->opcode == Opcode::kConditional) changed |= DropUnusedArguments(*instruction);
    used.insert(instruction->operands.begin(), instruction->operands.end());
  }
  std::erase(computation.instructions, nullptr);

  if (renumbered.empty()) return changed;
  const auto renumber = [&](Values& values) {
    for (Value& value : values) {
      if (const auto found = renumbered.find(value); found != renumbered.end()) value.index = found->second;
    }
  };
  for (const auto& instruction : computation.instructions) renumber(instruction->operands);
  renumber(computation.results);
  return true;
}

}  // namespace

absl::StatusOr<bool> EliminateDeadCode(Module& module) { return RemoveDeadCode(*module.entry); }

}  // namespace kiln
