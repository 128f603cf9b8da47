#include "xla/testing/random_shardings.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "xla/base/status.h"
#include "xla/hlo/combiners.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/verifier.h"
#include "xla/passes/inline_calls.h"
#include "xla/testing/devices.h"
#include "xla/testing/differential.h"
#include "xla/testing/random.h"

namespace kiln {
namespace {

constexpr int64_t kMostShardedElements = 5000;  // Partitioning takes little notice of size.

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

void AddRandomShardings(uint64_t seed, Module& module) {
  Random random(seed);
  const auto mesh = random.Among<Dimensions>({{2}, {3}, {4}, {2, 2}, {2, 2}, {2, 3}, {2, 2, 2}});
  module.partition_count = Product(mesh);
  CHECK_OK(InlineCalls(module).status());
  for (const Shape& shape : module.entry->ParameterShapes()) {
    module.parameter_shardings.push_back(RandomSharding(random, shape, mesh, false));
  }
  const Shapes shapes = ShapesOf(module.entry->results);
  for (const Shape& shape : shapes) {
    module.result_shardings.push_back(RandomSharding(random, shape, mesh, false));
  }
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
}

bool StartsFromIdentity(const Instruction& reduction) {
  Literals initial;
  for (const Value value : ValueSpan(reduction.operands).last(reduction.shapes.size())) {
    if (value->opcode != Opcode::kConstant) return false;
    initial.push_back(value->get<Literal>());
  }
  return std::ranges::all_of(std::array{0, 1}, [&](double number) {
    Literals terms, arguments = initial;
    for (const Literal& each : initial) terms.push_back(Literal::Scalar(each.shape().type, number));
    arguments.insert(arguments.end(), terms.begin(), terms.end());
    Literals reversed = terms;
    reversed.insert(reversed.end(), initial.begin(), initial.end());
    return *Evaluate(*reduction.regions[0], arguments) == terms &&
           *Evaluate(*reduction.regions[0], reversed) == terms;
  });
}

// Partial sums are sent in the type of the result, and so are rounded once more if that is a narrow float.
// The specification lets an initial value count any number of times, as it does unless the combiner is a
// known one.
bool MayDifferIfDivided(const Module& module) {
  using enum Opcode;
  bool found = false;
  ForEachComputation(*module.entry, [&](const Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      const Opcode opcode = instruction->opcode;
      found |= (opcode == kDot || opcode == kConvolution || opcode == kReduce) &&
               IsNarrowFloat(instruction->shape().type);
      if (opcode == kReduceWindow || (opcode == kReduce && !BinaryOpcodeOf(*instruction->regions[0]))) {
        found |= !StartsFromIdentity(*instruction);
      }
    }
  });
  return found;
}

}  // namespace

std::optional<std::string> FindShardingFault(uint64_t default_count, ShardedRunner run) {
  uint64_t seed = 0, end = default_count;
  if (const char* const range = std::getenv("KILN_TEST_SEEDS")) {
    const std::pair<std::string_view, std::string_view> ends = absl::StrSplit(range, '-');
    if (!absl::SimpleAtoi(ends.first, &seed) || !absl::SimpleAtoi(ends.second, &end)) {
      return "KILN_TEST_SEEDS must be FIRST-END";
    }
  }
  const auto run_divided = [&](Module& module, LiteralSpan arguments) -> absl::StatusOr<Literals> {
    const Shapes shapes = ShapesOf(module.entry->results);
    AddRandomShardings(seed, module);
    KILN_RETURN_IF_ERROR(Verify(module));
    KILN_ASSIGN_OR_RETURN(const std::vector<Literals> parts, run(module, arguments));
    return JoinResults(module, parts, shapes);
  };
  for (; seed < end; ++seed) {
    const TestProgram original = MakeRandomProgram(seed, kMostShardedElements);
    if (MayDifferIfDivided(original.module)) continue;
    const auto fault = CheckAndShrink(
        original, [&](const TestProgram& program) { return FindDifference(program, run_divided); });
    if (fault) return absl::StrCat("seed ", seed, ": ", *fault);
  }
  return std::nullopt;
}

}  // namespace kiln
