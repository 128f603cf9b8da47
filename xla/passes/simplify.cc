#include "xla/passes/simplify.h"

#include <algorithm>
#include <optional>

#include "xla/hlo/rewrite.h"
#include "xla/passes/simplify_rules.h"

namespace kiln {
namespace {

// Bounds the recursion. What is left over is simplified in the pipeline's next round.
constexpr int kDeepestRewrite = 8;

std::optional<Values> ApplyRules(Builder& builder, const Instruction& instruction) {
  using enum Opcode;
  const auto is_empty = [](const Shape& shape) { return shape.element_count() == 0; };
  if (instruction.shapes.empty() || SpansDevices(instruction.opcode) || is_empty(instruction.shape()) ||
      std::ranges::any_of(instruction.operands, is_empty, &Value::shape)) {
    return std::nullopt;
  }
  if (Value folded = simplify::FoldConstant(builder, instruction)) return Values{folded};
  switch (instruction.opcode) {
    case kIota:
    case kBroadcast:
    case kReshape:
    case kTranspose:
    case kReverse: return simplify::AsResults(simplify::SimplifyLayout(builder, instruction));
    case kSlice:
    case kConcatenate:
    case kPad: return simplify::AsResults(simplify::SimplifyPieces(builder, instruction));
    case kDynamicSlice:
    case kDynamicUpdateSlice:
    case kGather:
    case kScatter: return simplify::SimplifyIndexing(builder, instruction);
    case kReduce:
    case kScan:
    case kDot:
    case kSort: return simplify::SimplifyReduction(builder, instruction);
    default: break;
  }
  const bool changes_rank = instruction.opcode == kBitcastConvert &&
                            instruction.shape().rank() != instruction.operands[0].shape().rank();
  if (!IsElementwise(instruction.opcode) || changes_rank) return std::nullopt;
  if (Value simpler = simplify::SimplifyElementwise(builder, instruction)) return Values{simpler};
  return simplify::AsResults(simplify::ComputeBeforeBroadcast(builder, instruction));
}

// A rule builds into a computation of its own, which is simplified before it joins `computation`.
bool SimplifyComputation(Computation& computation, int depth) {
  Computation built;
  Builder builder(&built);
  return Rewrite(computation, [&](Builder&, Instruction& instruction) -> std::optional<Values> {
    builder.set_location(instruction.location);
    std::optional<Values> replacement = ApplyRules(builder, instruction);
    if (replacement && !built.instructions.empty()) {
      built.results = *std::move(replacement);
      if (depth < kDeepestRewrite) SimplifyComputation(built, depth + 1);
      std::ranges::move(built.instructions, std::back_inserter(computation.instructions));
      replacement = built.results;
    }
    built.instructions.clear();
    return replacement;
  });
}

}  // namespace

absl::StatusOr<bool> Simplify(Module& module) {
  bool changed = false;
  ForEachComputation(*module.entry,
                     [&](Computation& computation) { changed |= SimplifyComputation(computation, 0); });
  return changed;
}

}  // namespace kiln
