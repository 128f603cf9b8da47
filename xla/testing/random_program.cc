#include "xla/testing/random_program.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "xla/testing/generator.h"

namespace kiln {

TestProgram MakeRandomProgram(uint64_t seed) {
  Random random(seed);
  TestProgram program;
  // Large arrays are cut into tiles and shared among threads, but are slow to evaluate.
  const bool is_large = random.OneIn(8);
  const int64_t most_elements =
      is_large ? random.Among({10'000, 20'000, 40'000, 70'000, 140'000}) : random.Among({8, 70, 300, 2500});
  Generator generator(random, most_elements, /*depth=*/0, [&](const Shape& shape) {
    program.arguments.push_back(random.Array(shape));
    return Random::kLargestWholeNumber;
  });
  if (random.OneIn(is_large ? 2 : 8)) {
    generator.GrowLayers(random.Between(2, 7));
  } else {
    generator.Grow(random.Between(1, is_large ? 5 : 12));
  }
  Computation& entry = *generator.computation();
  entry.name = "main";
  entry.results = generator.ChooseResults();
  program.module = {.name = absl::StrCat("seed_", seed), .entry = generator.computation()};

  for (int64_t result = 0; result < entry.results.size(); ++result) {
    for (int64_t parameter = 0; parameter < entry.parameters.size(); ++parameter) {
      const bool is_free = std::ranges::count(program.module.donations, parameter, &Donation::parameter) == 0;
      if (is_free && entry.parameters[parameter]->shape() == entry.results[result].shape() &&
          random.OneIn(2)) {
        program.module.donations.push_back({parameter, random.OneIn(4) ? -1 : result});
        break;
      }
    }
  }
  return program;
}

}  // namespace kiln
