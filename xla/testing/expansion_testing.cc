#include "xla/testing/expansion_testing.h"

#include <algorithm>
#include <complex>
#include <memory>

#include "absl/log/check.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/verifier.h"
#include "xla/testing/random.h"

namespace kiln {

Module ModuleOf(absl::FunctionRef<Values(Builder&)> build) {
  Module module{.name = "test", .entry = std::make_shared<Computation>()};
  Builder builder(module.entry.get());
  module.entry->results = build(builder);
  CHECK_OK(Verify(module));
  return module;
}

Literal ArrayOf(const Shape& shape, std::initializer_list<double> elements) {
  Literal array(shape);
  for (int64_t i = 0; const double element : elements) array.SetDouble(i++, element);
  return array;
}

Literal SmallNumbers(const Shape& shape, uint32_t seed) {
  Random random(seed);
  auto next = [&] { return static_cast<double>(random.Between(-4, 4)); };
  Literal array(shape);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    IsComplex(shape.type) ? array.SetComplex(i, {next(), next()}) : array.SetDouble(i, next());
  }
  return array;
}

static std::vector<std::complex<double>> ElementsOf(const Literal& array) {
  std::vector<std::complex<double>> elements;
  for (int64_t i = 0; i < array.shape().element_count(); ++i) elements.push_back(array.GetComplex(i));
  return elements;
}

std::vector<const Instruction*> InstructionsOf(const Module& module, Opcode opcode) {
  std::vector<const Instruction*> found;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      if (instruction->opcode == opcode) found.push_back(instruction.get());
    }
  });
  return found;
}

Literals ExpandAndEvaluate(Expansion pass, Module& module, LiteralSpan arguments) {
  CHECK_OK(pass(module).status());
  CHECK_OK(Verify(module));
  return Evaluate(*module.entry, arguments).value();
}

bool KeepsResults(Expansion pass, Module& module) {
  Literals arguments;
  for (const Instruction* parameter : module.entry->parameters) {
    arguments.push_back(SmallNumbers(parameter->shape(), arguments.size()));
  }
  const Literals expected = Evaluate(*module.entry, arguments).value();
  return std::ranges::equal(ExpandAndEvaluate(pass, module, arguments), expected,
                            [](const Literal& a, const Literal& b) {
                              return a.shape() == b.shape() && ElementsOf(a) == ElementsOf(b);
                            });
}

}  // namespace kiln
