#include "xla/passes/privatize_scatters.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "xla/hlo/rewrite.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

constexpr int64_t kMostCopies = 64;
constexpr int64_t kLeastUpdatesPerCopy = 16384;
constexpr int64_t kLeastUpdatesPerElement = 8;  // Of each copy, which must be filled and then reduced.

Dimensions Shifted(Dimensions dimensions) {
  for (int64_t& dimension : dimensions) ++dimension;
  return dimensions;
}

std::optional<Values> Privatize(Builder& builder, Instruction& scatter) {
  if (scatter.opcode != Opcode::kScatter || scatter.shapes.size() != 1) return std::nullopt;
  const std::optional<Opcode> combiner = BinaryOpcodeOf(*scatter.regions[0]);
  const Value target = scatter.operands[0], indices = scatter.operands[1], updates = scatter.operands[2];
  const bool adds = combiner == Opcode::kAdd && !IsNarrowFloat(target.type());
  if (!adds && combiner != Opcode::kMaximum && combiner != Opcode::kMinimum) return std::nullopt;
  Indexing indexing = scatter.get<Indexing>();
  const bool leading_batch = updates.shape().rank() > 0 && indexing.index_vector_dimension > 0 &&
                             !std::ranges::count(indexing.window_dimensions, 0);
  if (!leading_batch || !indexing.operand_batch_dimensions.empty() || IsComplex(target.type()) ||
      BitWidth(target.type()) < 16) {
    return std::nullopt;
  }

  const int64_t per_copy =
      std::max(kLeastUpdatesPerCopy, kLeastUpdatesPerElement * target.shape().element_count());
  int64_t copies = std::min(kMostCopies, updates.shape().element_count() / per_copy);
  // An even number divides best among threads.
  while (copies > 1 && (updates.dimensions()[0] % copies != 0 || (copies > 5 && copies % 2 != 0))) --copies;
  if (copies < 2) return std::nullopt;

  const auto split = [&](Value value) {
    Dimensions sizes = Joined({copies}, value.dimensions());
    sizes[1] /= copies;
    return builder.Reshape(value, sizes);
  };
  indexing.window_dimensions = Shifted(indexing.window_dimensions);
  indexing.collapsed_dimensions = Shifted(indexing.collapsed_dimensions);
  indexing.start_dimensions = Shifted(indexing.start_dimensions);
  indexing.operand_batch_dimensions = indexing.index_batch_dimensions = {0};
  ++indexing.index_vector_dimension;

  // Sums start from the zero that leaves both zeros alone. An extreme can take in the old values any number
  // of times.
  const Dimensions sizes = Joined({copies}, target.dimensions());
  const Value zero = builder.Splat({target.type(), {}}, -0.0);
  const Value starts = adds ? builder.Broadcast(zero, sizes)
                            : builder.Broadcast(target, sizes, Sequence(target.shape().rank(), 1));
  const Value partials =
      builder.Infer(Opcode::kScatter, {starts, split(indices), split(updates)}, indexing, scatter.regions)
          ->result();
  if (adds) {
    return Values{builder.Binary(Opcode::kAdd, target, builder.Reduce(Opcode::kAdd, partials, zero, {0}))};
  }
  const Value weakest =
      builder.Splat({target.type(), {}}, combiner == Opcode::kMinimum ? INFINITY : -INFINITY);
  return Values{builder.Reduce(*combiner, partials, weakest, {0})};
}

}  // namespace

absl::StatusOr<bool> PrivatizeScatters(Module& module) { return Rewrite(module, Privatize); }

}  // namespace kiln
