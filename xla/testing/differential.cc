#include "xla/testing/differential.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/text.h"
#include "xla/passes/eliminate_dead_code.h"

namespace kiln {
namespace {

using enum Opcode;

bool IsCorrectlyRounded(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (opcode == kAbs || opcode == kSign || opcode == kSqrt || opcode == kDivide) {
    return !IsComplex(instruction.operands[0].type());
  }
  if (opcode == kPower) return IsInteger(instruction.shape().type);
  return !(opcode >= kRsqrt && opcode <= kErf) && opcode != kAtan2 && opcode != kFft;
}

absl::flat_hash_set<const Instruction*> FindInexact(const Computation& computation) {
  absl::flat_hash_set<const Instruction*> inexact;
  for (const auto& instruction : computation.instructions) {
    const auto is_inexact = [&](Value operand) { return inexact.contains(operand.instruction); };
    if (!IsCorrectlyRounded(*instruction) || std::ranges::any_of(instruction->operands, is_inexact)) {
      inexact.insert(instruction.get());
    }
  }
  return inexact;
}

std::string ElementText(const Literal& array, int64_t position) {
  const ElementType type = array.shape().type;
  const std::complex<double> value = array.GetComplex(position);
  if (IsComplex(type)) return absl::StrFormat("(%.17g, %.17g)", value.real(), value.imag());
  if (IsFloat(type)) return absl::StrFormat("%.17g", value.real());
  return IsSigned(type) ? absl::StrCat(array.GetInteger(position)) : absl::StrCat(array.GetBits(position));
}

bool AreSame(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// The error of a transform goes with the root mean square, however small some elements are.
double TypicalMagnitude(const Literal& array) {
  double sum = 0;
  for (int64_t position = 0; position < array.shape().element_count(); ++position) {
    if (const double square = std::norm(array.GetComplex(position)); std::isfinite(square)) sum += square;
  }
  return std::sqrt(sum / array.shape().element_count());
}

std::optional<std::string> CompareArrays(const Literal& expected, const Literal& actual, bool is_exact) {
  const Shape& shape = expected.shape();
  if (actual.shape() != shape) return absl::StrCat("is ", actual.shape(), " but must be ", shape);
  if (actual == expected) return std::nullopt;
  const ElementType component = ComponentType(shape.type);
  is_exact |= !IsFloat(component);
  const double tolerance =
      is_exact ? 0 : std::ldexp(IsNarrowFloat(component) ? 4 : 200, -FormatOf(component).mantissa_bits);
  // An f16 denormal has few digits.
  const double typical =
      is_exact ? 0 : TypicalMagnitude(expected) + (component == ElementType::kF16 ? 1e-4 : 1e-30);
  for (int64_t position = 0; position < shape.element_count(); ++position) {
    const std::complex<double> want = expected.GetComplex(position), got = actual.GetComplex(position);
    const bool same = IsFloat(component)
                          ? AreSame(want.real(), got.real()) && AreSame(want.imag(), got.imag())
                          : expected.GetBits(position) == actual.GetBits(position);
    const bool close = !is_exact && std::isfinite(std::abs(want)) &&
                       std::abs(got - want) <= tolerance * (std::abs(want) + typical);
    if (!same && !close) {
      return absl::StrCat("element ", position, " is ", ElementText(actual, position), " but must be ",
                          ElementText(expected, position));
    }
  }
  return std::nullopt;
}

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
  program = {{.name = program.module.name, .entry = tidy, .donations = donations}, arguments};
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
  if (target->operands.empty() || FindInexact(entry).contains(target)) return false;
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

std::string Report(const TestProgram& program, std::string_view fault) {
  constexpr int64_t kMostShown = 24;
  std::string report = absl::StrCat(fault, "\n", ToText(program.module));
  for (int number = 0; const Literal& argument : program.arguments) {
    const int64_t count = argument.shape().element_count();
    absl::StrAppend(&report, "argument ", number++, ":");
    for (int64_t i = 0; i < std::min(count, kMostShown); ++i) {
      absl::StrAppend(&report, " ", ElementText(argument, i));
    }
    absl::StrAppend(&report, count > kMostShown ? " ...\n" : "\n");
  }
  return report;
}

}  // namespace

std::optional<std::string> FindDifference(const TestProgram& program, Runner run) {
  const Computation& entry = *program.module.entry;
  const absl::StatusOr<Literals> expected = Evaluate(entry, program.arguments);
  CHECK_OK(expected.status());
  TestProgram copy = Copy(program);
  const absl::StatusOr<Literals> actual = run(copy.module, copy.arguments);
  if (!actual.ok()) return actual.status().ToString();
  if (actual->size() != expected->size()) return absl::StrCat("there are ", actual->size(), " results");
  const absl::flat_hash_set<const Instruction*> inexact = FindInexact(entry);
  for (size_t i = 0; i < expected->size(); ++i) {
    const bool is_exact = !inexact.contains(entry.results[i].instruction);
    if (const auto difference = CompareArrays((*expected)[i], (*actual)[i], is_exact)) {
      return absl::StrCat("result ", i, ": ", *difference);
    }
  }
  return std::nullopt;
}

std::optional<std::string> CheckAndShrink(TestProgram program, Check check) {
  std::optional<std::string> fault = check(program);
  if (!fault) return std::nullopt;
  for (bool shrank = true; std::exchange(shrank, false);) {
    for (Edit edit : {ReturnOneInstruction, DropResult, InlineRegion, Precompute, DropDonation}) {
      for (size_t choice = 0; choice < program.module.entry->instructions.size(); ++choice) {
        TestProgram candidate = Copy(program);
        if (!edit(candidate, choice)) continue;
        Tidy(candidate);
        if (std::optional<std::string> smaller = check(candidate)) {
          program = std::move(candidate), fault = std::move(smaller), shrank = true;
        }
      }
    }
  }
  return Report(program, *fault);
}

}  // namespace kiln
