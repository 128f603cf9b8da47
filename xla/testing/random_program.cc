#include "xla/testing/random_program.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xla/hlo/rewrite.h"
#include "xla/testing/generator.h"

namespace kiln {
namespace {

// Large arrays are cut into tiles and shared among threads, but are slow to evaluate and to emulate.
int64_t UsualElements(Random& random) {
  if (!random.OneIn(5)) return random.Among({8, 70, 70, 300, 300, 1200, 2500, 5000});
  if (!random.OneIn(6)) return random.Among({10'000, 10'000, 20'000, 20'000, 40'000, 70'000, 140'000});
  return random.Among<int64_t>({300'000, kMostElements});
}

// Every ratio is as likely as any other, up to what the size of the arrays allows.
int64_t UsualOperations(Random& random, int64_t elements) {
  const int64_t most = std::clamp<int64_t>(2'000'000 / elements, kLeastOperations, kMostOperations);
  return std::lround(most * std::pow(4.0 / most, random.Below(1000) / 1000.0));
}

std::vector<Donation> RandomDonations(Random& random, const Computation& entry) {
  std::vector<Donation> donations;
  if (random.OneIn(4)) return donations;
  for (const int64_t parameter : random.Permutation(entry.parameters.size())) {
    Donation donation = {parameter, -1};
    for (const int64_t result : random.Permutation(entry.results.size())) {
      const bool is_free = std::ranges::count(donations, result, &Donation::result) == 0;
      if (is_free && entry.parameters[parameter]->shape() == entry.results[result].shape()) {
        donation.result = result;
      }
    }
    if (random.OneIn(4)) donation.result = -1;
    if (!random.OneIn(3)) donations.push_back(donation);
  }
  std::ranges::sort(donations, {}, &Donation::parameter);
  return donations;
}

}  // namespace

TestProgram MakeRandomProgram(uint64_t seed, int64_t most_elements) {
  Random random(seed);
  const int64_t elements = std::min(UsualElements(random), most_elements);
  while (true) {
    Generator::Setting setting = {random, elements, /*rounds_explicitly=*/random.OneIn(2)};
    std::vector<std::pair<Shape, bool>> parameters;  // And whether each holds fractions.
    Generator generator(setting, [&](const Shape& shape) {
      const bool has_fractions =
          parameters.emplace_back(shape, IsFloat(shape.type) && random.OneIn(5)).second;
      return has_fractions ? Generator::kUnbounded : Random::kLargestWholeNumber;
    });
    TestProgram program = {.module = {.name = absl::StrCat("seed_", seed),
                                      .entry = generator.Program(UsualOperations(random, elements))},
                           .allows_excess_precision = setting.rounds_explicitly};
    const int64_t operations = ProgramLength(*program.module.entry);
    if (operations < kLeastOperations || operations > kMostOperations) continue;
    if (LargestArray(program.module) > most_elements) continue;
    for (const auto& [shape, has_fractions] : parameters) {
      program.arguments.push_back(has_fractions ? random.Fractions(shape) : random.Array(shape));
    }
    program.module.donations = RandomDonations(random, *program.module.entry);
    return program;
  }
}

int64_t ProgramLength(const Computation& computation) {
  using enum Opcode;
  int64_t count = 0;
  for (const auto& instruction : computation.instructions) {
    const Opcode opcode = instruction->opcode;
    count += opcode != kParameter && opcode != kConstant;
    if (opcode != kWhile && opcode != kConditional && opcode != kCall) continue;
    for (const auto& region : instruction->regions) count += ProgramLength(*region);
  }
  return count;
}

int64_t LargestArray(const Module& module) {
  int64_t largest = 0;
  ForEachComputation(*module.entry, [&](const Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      for (const Shape& shape : instruction->shapes) largest = std::max(largest, shape.element_count());
    }
  });
  return largest;
}

}  // namespace kiln
