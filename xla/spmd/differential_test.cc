// Random programs get random shardings. Evaluated device by device, they must give what they give on one.
#include "xla/testing/differential.h"

#include <cstdlib>
#include <string>

#include "gtest/gtest.h"
#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/text.h"
#include "xla/hlo/verifier.h"
#include "xla/passes/inline_calls.h"
#include "xla/spmd/partition.h"
#include "xla/testing/devices.h"
#include "xla/testing/random.h"

namespace kiln {
namespace {

// Most are of one mesh. A few are of another, list the devices out of order or leave sums unreduced.
Sharding RandomSharding(Random& random, const Shape& shape, Dimensions mesh, bool may_be_unreduced) {
  if (random.OneIn(10)) std::ranges::reverse(mesh);
  const Dimensions strides = RowMajorStrides(mesh);
  Sharding sharding = random.OneIn(4) ? Sharding::Open(shape.rank()) : Sharding::Replicated(shape.rank());
  for (const int64_t i : random.Permutation(std::ssize(mesh))) {
    if (may_be_unreduced && IsInteger(shape.type) && random.OneIn(5)) {
      Append(sharding.unreduced, {strides[i], mesh[i]});
    } else if (shape.rank() > 0 && !random.OneIn(4)) {
      Append(sharding.dimensions[random.Below(shape.rank())].axes, {strides[i], mesh[i]});
    }
  }
  if (random.OneIn(15)) {
    const Dimensions order = random.Permutation(Product(mesh));
    sharding.devices.assign(order.begin(), order.end());
  }
  return sharding;
}

absl::StatusOr<Literals> RunWithRandomShardings(uint64_t seed, Module& module, LiteralSpan arguments) {
  Random random(seed);
  const auto mesh = random.Among<Dimensions>({{2}, {3}, {4}, {2, 2}, {2, 2}, {2, 3}, {2, 2, 2}});
  module.partition_count = Product(mesh);
  KILN_RETURN_IF_ERROR(InlineCalls(module).status());
  for (const Shape& shape : module.entry->ParameterShapes())
    module.parameter_shardings.push_back(RandomSharding(random, shape, mesh, false));
  const Shapes shapes = ShapesOf(module.entry->results);
  for (const Shape& shape : shapes)
    module.result_shardings.push_back(RandomSharding(random, shape, mesh, false));
  ForEachComputation(*module.entry, [&](Computation& computation) {
    Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
      if (instruction.operands.empty() || !random.OneIn(4)) return std::nullopt;
      Value& operand = instruction.operands[0];
      operand = builder
                    .Infer(Opcode::kShard, {operand},
                           Placement{.sharding = RandomSharding(random, operand.shape(), mesh, true)})
                    ->result();
      return std::nullopt;
    });
  });
  KILN_RETURN_IF_ERROR(Verify(module));
  KILN_RETURN_IF_ERROR(Partition(module).status());
  KILN_RETURN_IF_ERROR(Verify(module));
  return EvaluateOnDevices(module, arguments, shapes);
}

// Partial sums are sent in the type of the result, and so are rounded once more if that is a narrow float.
bool HasNarrowSums(const Module& module) {
  bool found = false;
  ForEachComputation(*module.entry, [&](const Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      const Opcode opcode = instruction->opcode;
      const bool sums = opcode == Opcode::kDot || opcode == Opcode::kConvolution || opcode == Opcode::kReduce;
      found |= sums && IsNarrowFloat(instruction->shape().type);
    }
  });
  return found;
}

TEST(PartitionDifferentialTest, RandomShardingsChangeNoResult) {
  const char* const count = std::getenv("KILN_TEST_SEEDS");
  for (uint64_t seed = 0; seed < (count != nullptr ? std::stoull(count) : 200); ++seed) {
    const TestProgram original = MakeRandomProgram(seed);
    if (HasNarrowSums(original.module)) continue;
    const auto run = [&](Module& module, LiteralSpan arguments) {
      return RunWithRandomShardings(seed, module, arguments);
    };
    const auto fault =
        CheckAndShrink(original, [&](const TestProgram& program) { return FindDifference(program, run); });
    ASSERT_FALSE(fault) << "seed " << seed << ": " << *fault;
  }
}

}  // namespace
}  // namespace kiln
