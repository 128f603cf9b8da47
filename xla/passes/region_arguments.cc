#include "xla/passes/region_arguments.h"

#include <algorithm>

#include "xla/hlo/builder.h"

namespace kiln {

int64_t PassIntoRegions(Instruction& owner, ValueSpan values) {
  const int64_t first = std::ssize(owner.regions[0]->parameters);
  owner.operands.insert(owner.operands.end(), values.begin(), values.end());
  for (const auto& region : owner.regions) {
    for (const Value value : values) Builder(region.get()).Parameter(value.shape());
    // In front of all their users.
    std::ranges::rotate(region->instructions, region->instructions.end() - std::ssize(values));
  }
  if (owner.opcode == Opcode::kWhile) {
    Computation& body = *owner.regions[1];
    for (Instruction* parameter : absl::MakeSpan(body.parameters).subspan(first)) {
      body.results.push_back(parameter->result());
      owner.shapes.push_back(parameter->shape());
    }
  }
  return first;
}

}  // namespace kiln
