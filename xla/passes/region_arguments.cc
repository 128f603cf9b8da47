#include "xla/passes/region_arguments.h"

#include <algorithm>

#include "xla/hlo/builder.h"

namespace kiln {

int64_t PassIntoRegions(Instruction& owner, Value value) {
  owner.operands.push_back(value);
  for (const auto& region : owner.regions) {
    Builder(region.get()).Parameter(value.shape());
    std::ranges::rotate(region->instructions, region->instructions.end() - 1);  // In front of all its users.
  }
  if (owner.opcode == Opcode::kWhile) {
    Computation& body = *owner.regions[1];
    body.results.push_back(body.parameters.back()->result());
    owner.shapes.push_back(body.parameters.back()->shape());
  }
  return std::ssize(owner.regions[0]->parameters) - 1;
}

}  // namespace kiln
