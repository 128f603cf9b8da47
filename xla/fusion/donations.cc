#include "xla/fusion/donations.h"

#include "absl/container/flat_hash_map.h"

namespace kiln {
namespace {

Shape Flat(const Shape& shape) { return {shape.type, {shape.element_count()}}; }

}  // namespace

int64_t UpdatedParameter(Value value) {
  for (;;) {
    switch (value->opcode) {
      case Opcode::kParameter: return value->get<Axis>().value;
      case Opcode::kReshape:
      case Opcode::kDynamicUpdateSlice:
      case Opcode::kScatter:
      case Opcode::kWhile: value = value->operands[value.index]; break;
      default: return -1;
    }
  }
}

std::vector<Donation> PairDonations(const Module& module) {
  const Computation& entry = *module.entry;
  std::vector<Donation> pairs;
  std::vector<bool> waiting(entry.parameters.size()), taken(entry.results.size());
  const auto pair = [&](int64_t parameter, int64_t result) {
    if (parameter < 0 || !waiting[parameter] || taken[result]) return;
    if (Flat(entry.parameters[parameter]->shape()) != Flat(entry.results[result].shape())) return;
    pairs.push_back({parameter, result});
    waiting[parameter] = false;
    taken[result] = true;
  };
  for (const Donation& donation : module.donations) waiting[donation.parameter] = true;
  for (int64_t result = 0; result < std::ssize(taken); ++result) {
    pair(UpdatedParameter(entry.results[result]), result);
  }
  for (const Donation& donation : module.donations) {
    if (donation.result >= 0) pair(donation.parameter, donation.result);
  }
  absl::flat_hash_map<Shape, std::vector<int64_t>> unpaired;
  for (int64_t parameter = std::ssize(waiting) - 1; parameter >= 0; --parameter) {
    if (waiting[parameter]) unpaired[Flat(entry.parameters[parameter]->shape())].push_back(parameter);
  }
  for (int64_t result = 0; result < std::ssize(taken) && !unpaired.empty(); ++result) {
    std::vector<int64_t>& candidates = unpaired[Flat(entry.results[result].shape())];
    if (taken[result] || candidates.empty()) continue;
    pair(candidates.back(), result);
    candidates.pop_back();
  }
  return pairs;
}

}  // namespace kiln
