#include "xla/testing/shrinking.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/log/check.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/eliminate_dead_code.h"
#include "xla/testing/tolerance.h"

namespace kiln {
namespace {

using enum Opcode;

TestProgram Copy(TestProgram program) {
  program.module.entry = program.module.entry->Clone();
  return program;
}

// Removes dead code and unused parameters, and the donations that no longer fit.
void Tidy(TestProgram& program) {
  CHECK_OK(EliminateDeadCode(program.module).status());
  Computation& entry = *program.module.entry;
  const std::shared_ptr<Computation> tidy = std::make_shared<Computation>(Computation{.name = entry.name});
  absl::flat_hash_set<Value> used(entry.results.begin(), entry.results.end());
  for (const auto& instruction : entry.instructions) {
    used.insert(instruction->operands.begin(), instruction->operands.end());
  }
  Builder builder(tidy.get());
  Values parameters(entry.parameters.size());
  Literals arguments;
  std::vector<Donation> donations;
  for (int64_t number = 0; number < parameters.size(); ++number) {
    if (!used.contains(entry.parameters[number]->result())) continue;
    const Literal& argument = program.arguments[number];
    for (auto [parameter, result] : program.module.donations) {
      const bool fits =
          result >= 0 && result < entry.results.size() && entry.results[result].shape() == argument.shape();
      if (parameter == number) donations.push_back({std::ssize(arguments), fits ? result : -1});
    }
    parameters[number] = builder.Parameter(argument.shape());
    arguments.push_back(argument);
  }
  tidy->results = builder.Inline(entry, parameters);
  program.module = {.name = program.module.name, .entry = tidy, .donations = donations};
  program.arguments = arguments;
}

// An edit makes the program simpler in the way that `choice` picks, or returns false.
using Edit = bool (*)(TestProgram&, size_t choice);

bool ReturnOneInstruction(TestProgram& program, size_t choice) {
  Computation& entry = *program.module.entry;
  if (choice + 1 >= entry.instructions.size() || entry.instructions[choice]->operands.empty()) return false;
  entry.results = entry.instructions[choice]->results();
  return true;
}

bool DropResult(TestProgram& program, size_t choice) {
  Values& results = program.module.entry->results;
  if (results.size() == 1 || choice >= results.size()) return false;
  results.erase(results.begin() + choice);
  return true;
}

bool DropDonation(TestProgram& program, size_t choice) {
  std::vector<Donation>& donations = program.module.donations;
  if (choice >= donations.size()) return false;
  donations.erase(donations.begin() + choice);
  return true;
}

bool Replace(Computation& computation, const Instruction* target,
             absl::FunctionRef<Values(Builder&)> replacement) {
  return Rewrite(computation, [&](Builder& builder, Instruction& instruction) {
    return &instruction == target ? std::optional(replacement(builder)) : std::nullopt;
  });
}

// Passes an instruction's values in as arguments, from the last instruction back.
bool Precompute(TestProgram& program, size_t choice) {
  Computation& entry = *program.module.entry;
  if (choice >= entry.instructions.size()) return false;
  Instruction* target = entry.instructions.rbegin()[choice].get();
  if (target->operands.empty() || Tolerances(entry).contains(target)) return false;
  const Values results = std::exchange(entry.results, target->results());
  const Literals values = *Evaluate(entry, program.arguments);
  entry.results = results;
  return Replace(entry, target, [&](Builder& builder) {
    Values parameters;
    for (const Literal& value : values) parameters.push_back(builder.Parameter(value.shape()));
    program.arguments.insert(program.arguments.end(), values.begin(), values.end());
    return parameters;
  });
}

// Replaces a loop by one trip, and a call or conditional by its last region.
bool InlineRegion(TestProgram& program, size_t choice) {
  Computation& entry = *program.module.entry;
  if (choice >= entry.instructions.size()) return false;
  const Instruction* owner = entry.instructions[choice].get();
  if (owner->opcode != kWhile && owner->opcode != kConditional && owner->opcode != kCall) return false;
  return Replace(entry, owner, [&](Builder& builder) {
    return builder.Inline(*owner->regions.back(),
                          ValueSpan(owner->operands).subspan(owner->opcode == kConditional));
  });
}

}  // namespace

void Shrink(TestProgram& program, std::string& fault, Check check) {
  for (bool shrank = true; std::exchange(shrank, false);) {
    for (Edit edit : {ReturnOneInstruction, DropResult, InlineRegion, Precompute, DropDonation}) {
      for (size_t choice = 0; choice < program.module.entry->instructions.size(); ++choice) {
        TestProgram candidate = Copy(program);
        if (!edit(candidate, choice)) continue;
        Tidy(candidate);
        if (std::optional<std::string> smaller = check(candidate)) {
          program = std::move(candidate), fault = *std::move(smaller), shrank = true;
        }
      }
    }
  }
}

}  // namespace kiln
