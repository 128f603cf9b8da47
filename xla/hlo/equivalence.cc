#include "xla/hlo/equivalence.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"

namespace kiln {
namespace {

// Hashes cover the fields that tend to tell apart two instructions with the same operands and shapes.
size_t HashOf(const Literal& literal) { return absl::HashOf(literal); }
size_t HashOf(const Axis& axis) { return axis.value; }
size_t HashOf(const Axes& axes) { return absl::HashOf(axes.values); }
size_t HashOf(const Comparison& comparison) { return static_cast<size_t>(comparison.direction); }
size_t HashOf(const SliceBounds& bounds) { return absl::HashOf(bounds.starts); }
size_t HashOf(const Padding& padding) { return absl::HashOf(padding.low); }
size_t HashOf(const DotDimensions& dot) { return absl::HashOf(dot.lhs_contracting, dot.rhs_contracting); }

size_t HashOf(const Window& window) {
  size_t hash = 0;
  for (const WindowDimension& dimension : window.dimensions) {
    hash = absl::HashOf(hash, dimension.size, dimension.padding_low);
  }
  return hash;
}

size_t HashOf(const CustomCall& call) {
  size_t hash = absl::HashOf(call.target, call.opaque);
  for (const ForeignAttribute& attribute : call.attributes) {
    if (const auto* literal = std::get_if<Literal>(&attribute.value)) hash = absl::HashOf(hash, *literal);
  }
  return hash;
}

size_t HashOf(const auto&) { return 0; }

size_t HashWithoutRegions(const Instruction& instruction) {
  return absl::HashOf(instruction.opcode, instruction.shapes, HashAttributes(instruction.attributes));
}

}  // namespace

size_t HashAttributes(const Attributes& attributes) {
  return std::visit([](const auto& kind) { return HashOf(kind); }, attributes);
}

bool SameOperation(const Instruction& a, const Instruction& b) {
  return a.opcode == b.opcode && a.shapes == b.shapes && a.attributes == b.attributes &&
         std::ranges::equal(a.regions, b.regions,
                            [](const auto& x, const auto& y) { return Equivalent(*x, *y); });
}

size_t HashOperation(const Instruction& instruction) {
  size_t hash = HashWithoutRegions(instruction);
  for (const std::shared_ptr<Computation>& region : instruction.regions) {
    hash = absl::HashOf(hash, HashComputation(*region));
  }
  return hash;
}

bool Equivalent(const Computation& a, const Computation& b) {
  if (&a == &b) return true;
  if (a.instructions.size() != b.instructions.size() || a.ParameterShapes() != b.ParameterShapes()) {
    return false;
  }
  absl::flat_hash_map<const Instruction*, const Instruction*> counterparts;
  counterparts.reserve(a.instructions.size());
  for (size_t i = 0; i < a.parameters.size(); ++i) counterparts[a.parameters[i]] = b.parameters[i];
  const auto correspond = [&](Value x, Value y) {
    return x.index == y.index && counterparts.at(x.instruction) == y.instruction;
  };
  auto next = b.instructions.begin();
  for (const std::unique_ptr<Instruction>& x : a.instructions) {
    if (x->opcode == Opcode::kParameter) continue;
    while ((*next)->opcode == Opcode::kParameter) ++next;
    const Instruction& y = **next++;
    if (!std::ranges::equal(x->operands, y.operands, correspond) || !SameOperation(*x, y)) return false;
    counterparts[x.get()] = &y;
  }
  return std::ranges::equal(a.results, b.results, correspond);
}

size_t HashComputation(const Computation& computation) {
  // Leaving out inner regions keeps the cost of hashing every instruction of a module linear.
  size_t hash = computation.results.size();
  for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
    if (instruction->opcode != Opcode::kParameter) {
      hash = absl::HashOf(hash, HashWithoutRegions(*instruction));
    }
  }
  return hash;
}

}  // namespace kiln
