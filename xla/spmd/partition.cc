#include "xla/spmd/partition.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "absl/strings/match.h"
#include "xla/base/status.h"
#include "xla/hlo/collectives.h"
#include "xla/hlo/rewrite.h"
#include "xla/spmd/axes.h"
#include "xla/spmd/inspection.h"
#include "xla/spmd/local_operation.h"
#include "xla/spmd/propagation.h"
#include "xla/spmd/rules.h"

namespace kiln {
namespace spmd {
namespace {

using enum Opcode;
using ShardingList = std::vector<Sharding>;

// A gathered array is used again unless much else has been gathered since. So fully sharded training gathers
// a layer's weights anew for the backward pass, and never holds them all.
constexpr int64_t kBytesKeptGathered = 1 << 20;

// Partitions one computation.
class Partitioner {
 public:
  Partitioner(const Module& module, const Shardings& shardings) : module_(module), shardings_(shardings) {}

  std::shared_ptr<Computation> Run(const Computation& whole, const ShardingList& parameters,
                                   const ShardingList& results) && {
    local_->name = whole.name;
    for (size_t i = 0; i < parameters.size(); ++i) {
      Instruction& parameter = *whole.parameters[i];
      builder_.set_location(parameter.location);
      Hold(parameter.result(), builder_.Parameter(parameters[i].ShardShape(parameter.shape())),
           parameters[i]);
    }
    for (const std::unique_ptr<Instruction>& instruction : whole.instructions) {
      builder_.set_location(instruction->location);
      if (instruction->opcode != kParameter && !IsMadeOnDemand(*instruction)) Visit(*instruction);
    }
    local_->results = GetAll(whole.results, results);
    return local_;
  }

 private:
  struct Copy {
    Value shard;
    Sharding sharding;
    int64_t last_use = 0;  // In bytes gathered until then.
  };
  struct Held {
    std::optional<Copy> original;  // None if it is made on demand.
    std::vector<Copy> copies;
  };

  bool IsMadeOnDemand(Instruction& instruction) {
    if (instruction.shapes.size() != 1) return false;
    const Sharding* const sharding = shardings_.Find(instruction.result());
    if (sharding == nullptr) return true;
    if (instruction.opcode != kBroadcast || !sharding->unreduced.empty()) return false;
    // Resharding the operand moves less. A chain of broadcasts must not make the recursion deep.
    const std::optional<Copy>& operand = held_[instruction.operands[0]].original;
    return operand && operand->sharding.unreduced.empty();
  }

  void Hold(Value whole, Value shard, Sharding sharding) {
    held_[whole].original = Copy{shard, std::move(sharding)};
  }

  const Sharding* ShardingOf(Value whole) {
    const std::optional<Copy>& original = held_[whole].original;
    return original ? &original->sharding : shardings_.Find(whole);
  }

  Value Reshard(Value shard, const Shape& whole, const Sharding& from, const Sharding& to,
                Opcode combiner = kAdd) {
    return ShardBuilder::Reshard(builder_, module_, shard, whole, from, to, combiner);
  }

  // This device's part of a value.
  Value Get(Value whole, const Sharding& wanted) {
    Held& held = held_[whole];
    if (held.original && HoldTheSame(held.original->sharding, wanted)) return held.original->shard;
    const int64_t bytes = wanted.ShardShape(whole.shape()).byte_size();
    const bool gathers = held.original && bytes > held.original->shard.shape().byte_size();
    auto copy = std::ranges::find_if(held.copies,
                                     [&](const Copy& known) { return HoldTheSame(known.sharding, wanted); });
    if (copy == held.copies.end()) copy = held.copies.insert(copy, {.sharding = wanted});
    if (!copy->shard || (gathers && gathered_bytes_ - copy->last_use > std::max(kBytesKeptGathered, bytes))) {
      copy->shard = held.original
                        ? Reshard(held.original->shard, whole.shape(), held.original->sharding, wanted)
                        : Compute(*whole.instruction, {wanted}, /*is_exact=*/true).front().shard;
      if (gathers) gathered_bytes_ += bytes;
    }
    copy->last_use = gathered_bytes_;
    return copy->shard;
  }

  Values GetAll(ValueSpan values, absl::Span<const Sharding> wanted) {
    Values shards;
    for (size_t i = 0; i < values.size(); ++i) shards.push_back(Get(values[i], wanted[i]));
    return shards;
  }

  // Unless `is_exact`, results stay unreduced where their operands were.
  std::vector<Copy> Compute(const Instruction& instruction, ShardingList targets, bool is_exact = false) {
    absl::InlinedVector<const Sharding*, 4> given;
    for (const Value operand : instruction.operands) given.push_back(ShardingOf(operand));
    const std::optional<size_t> terms = FindUnreducedOperand(instruction, given);
    if (terms && !is_exact) KeepTerms(*given[*terms], targets[0]);
    for (const Sharding& target : targets) given.push_back(&target);
    Division division = Divide(instruction, given);
    Values shards = GetAll(instruction.operands, division.shardings);
    ShardBuilder builder(builder_, module_,
                         division.shardings.empty() ? std::vector<int64_t>() : division.shardings[0].devices);
    shards = BuildLocalOperation(builder, instruction, std::move(shards), division);

    std::vector<Copy> results;
    for (size_t i = 0; i < shards.size(); ++i) {
      Sharding& made = division.shardings[instruction.operands.size() + i];
      const Opcode combiner = made.unreduced.empty() ? kAdd : *CombinerOf(instruction);
      if (combiner != kAdd && !targets[i].unreduced.empty()) {  // Its terms are not those of a sum.
        const Sharding partial = made;
        made.unreduced.clear();
        shards[i] = Reshard(shards[i], instruction.shapes[i], partial, made, combiner);
      }
      results.push_back(
          {Reshard(shards[i], instruction.shapes[i], made, targets[i], combiner), std::move(targets[i])});
    }
    return results;
  }

  // Propagation leaves unreduced axes alone. They last for as long as nothing needs the sum.
  static void KeepTerms(const Sharding& source, Sharding& target) {
    if (target.unreduced.empty() && AreIndependent(source.unreduced, target.UsedAxes()) &&
        source.devices == target.devices) {
      target.unreduced = source.unreduced;
    }
  }

  ShardingList TargetsOf(Instruction& instruction) const {
    ShardingList targets;
    for (const Value result : instruction.results()) targets.push_back(*shardings_.Find(result));
    return targets;
  }

  void HoldAll(Instruction& instruction, ValueSpan shards, ShardingList shardings) {
    for (const Value result : instruction.results()) {
      Hold(result, shards[result.index], std::move(shardings[result.index]));
    }
  }

  void Visit(Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    ShardingList targets = TargetsOf(instruction);
    if (opcode != kWhile && opcode != kOptimizationBarrier && opcode != kConditional) {
      return VisitOperation(instruction, std::move(targets));
    }
    const Values shards = opcode == kConditional ? Branch(instruction, targets) : Carry(instruction, targets);
    HoldAll(instruction, shards, std::move(targets));
  }

  // Its large frame must stay out of the recursion over regions.
  [[gnu::noinline]] void VisitOperation(Instruction& instruction, ShardingList targets) {
    if (instruction.opcode == kShard) return HoldAll(instruction, {Place(instruction, targets[0])}, targets);
    if (const auto* call = std::get_if<CustomCall>(&instruction.attributes); call && call->only_device >= 0) {
      return HoldAll(instruction, CallOnOneDevice(instruction, targets), targets);
    }
    const bool splits = instruction.opcode == kFft && HasDividedAxis(instruction);
    std::vector<Copy> results =
        Compute(splits ? SplitTransform(instruction) : instruction, std::move(targets));
    for (const Value result : instruction.results())
      held_[result].original = std::move(results[result.index]);
  }

  Value Place(const Instruction& shard, const Sharding& target) {
    const auto& placement = shard.get<Placement>();
    const Value operand = shard.operands[0];
    if (placement.kind == Placement::Kind::kConstraint) return Get(operand, target);
    const bool enters = placement.kind == Placement::Kind::kEnterManual;
    Sharding inside = target;
    inside.unreduced = placement.sharding.unreduced;
    inside.devices = placement.manual.devices;
    for (size_t i = 0; i < inside.dimensions.size(); ++i) {
      MeshAxes& axes = inside.dimensions[i].axes;
      if (!enters) axes = WithoutPrefix(axes, placement.manual.dimensions[i].axes);
      // Uneven parts would have their padding in other places outside.
      axes = DividingPrefix(axes, (enters ? shard.shape() : operand.shape()).dimensions[i]);
    }
    const Sharding outside = Outside(placement, inside);
    return Reshard(Get(operand, enters ? outside : inside), shard.shape(), enters ? inside : outside, target);
  }

  std::shared_ptr<Computation> Region(const Computation& region, const ShardingList& parameters,
                                      const ShardingList& results) {
    return Partitioner(module_, shardings_).Run(region, parameters, results);
  }

  Values Carry(const Instruction& instruction, ShardingList& carries) {
    for (size_t i = 0; i < carries.size(); ++i) {
      if (const Sharding* initial = ShardingOf(instruction.operands[i])) KeepTerms(*initial, carries[i]);
      if (instruction.opcode != kWhile) continue;
      if (const Sharding* next = shardings_.Find(instruction.regions[1]->results[i])) {
        KeepTerms(*next, carries[i]);
      }
    }
    std::vector<std::shared_ptr<Computation>> regions;
    if (instruction.opcode == kWhile) {
      regions = {Region(*instruction.regions[0], carries, {Sharding()}),
                 Region(*instruction.regions[1], carries, carries)};
    }
    return builder_.Infer(instruction.opcode, GetAll(instruction.operands, carries), {}, std::move(regions))
        ->results();
  }

  Values Branch(const Instruction& conditional, const ShardingList& results) {
    ShardingList arguments;
    for (Instruction* parameter : conditional.regions[0]->parameters) {
      const Sharding* const held = ShardingOf(conditional.operands[1 + arguments.size()]);
      arguments.push_back(held != nullptr ? *held : *shardings_.Find(parameter->result()));
    }
    std::vector<std::shared_ptr<Computation>> branches;
    for (const std::shared_ptr<Computation>& branch : conditional.regions) {
      branches.push_back(Region(*branch, arguments, results));
    }
    arguments.insert(arguments.begin(), Sharding());
    return builder_.Infer(kConditional, GetAll(conditional.operands, arguments), {}, std::move(branches))
        ->results();
  }

  Values CallOnOneDevice(Instruction call, const ShardingList& targets) {
    auto& attributes = std::get<CustomCall>(call.attributes);
    const int64_t device = std::exchange(attributes.only_device, -1);
    // JAX marks a callback that wants each device's parts only by its name.
    const bool takes_parts = absl::StrContains(attributes.target, "_partitioned_python_");
    for (Value& operand : call.operands) {
      const Sharding* const held = ShardingOf(operand);
      operand =
          Get(operand, takes_parts && held != nullptr ? *held : Sharding::Replicated(operand.shape().rank()));
    }
    if (takes_parts) return builder_.Add(std::move(call))->results();

    std::vector branches = {std::make_shared<Computation>(), std::make_shared<Computation>()};
    Builder caller(branches[0].get()), idler(branches[1].get());
    Values operands = {
        builder_.Binary(kSubtract, builder_.Convert(PartitionNumber(builder_, module_), ElementType::kS32),
                        builder_.Splat({ElementType::kS32}, static_cast<double>(device)))};
    for (Value& operand : call.operands) {
      operands.push_back(operand);
      idler.Parameter(operand.shape());
      operand = caller.Parameter(operand.shape());
    }
    for (const Shape& shape : call.shapes) {
      branches[1]->results.push_back(shape.type == ElementType::kToken ? idler.Infer(kAfterAll, {})->result()
                                                                       : idler.Splat(shape, 0));
    }
    branches[0]->results = caller.Add(std::move(call))->results();
    Values results = builder_.Infer(kConditional, operands, {}, std::move(branches))->results();
    const Dimensions group = Joined({device}, Complement(module_.partition_count, {device}));
    for (size_t i = 0; i < results.size(); ++i) {
      const Shape& shape = results[i].shape();
      if (shape.type == ElementType::kToken) continue;
      const Value shared = builder_.Communicate(kCollectiveBroadcast, results[i],
                                                {InEachReplica({{group.begin(), group.end()}}, module_)});
      results[i] = Reshard(shared, shape, Sharding::Replicated(shape.rank()), targets[i]);
    }
    return results;
  }

  bool HasDividedAxis(const Instruction& transform) {
    const Dimensions axes = transform.get<Fft>().AxesIn(transform.shape().rank());
    const Sharding* const held = ShardingOf(transform.operands[0]);
    return axes.size() > 1 && held != nullptr &&
           std::ranges::any_of(axes, [&](int64_t axis) { return !held->dimensions[axis].axes.empty(); });
  }

  // Transforms the last axis apart from the others, so that each stage has a dimension to divide. Computes
  // the first stage, and returns the second.
  const Instruction& SplitTransform(const Instruction& transform) {
    using enum Fft::Kind;
    const auto& fft = transform.get<Fft>();
    Fft others{fft.kind == kForward || fft.kind == kRealForward ? kForward : kInverse, fft.lengths,
               fft.AxesIn(transform.shape().rank())};
    const Fft last{fft.kind, {others.lengths.back()}, {others.axes.back()}};
    others.lengths.pop_back();
    others.axes.pop_back();
    Builder stages(&stages_);
    const Value first =
        stages.Infer(kFft, transform.operands, fft.kind == kRealInverse ? others : last)->result();
    Sharding between = *ShardingOf(transform.operands[0]);
    between.unreduced.clear();
    held_[first].original = Compute(*first.instruction, {between}).front();
    return *stages.Infer(kFft, {first}, fft.kind == kRealInverse ? last : others);
  }

  const Module& module_;
  const Shardings& shardings_;
  const std::shared_ptr<Computation> local_ = std::make_shared<Computation>();
  Builder builder_{local_.get()};
  absl::node_hash_map<Value, Held> held_;
  int64_t gathered_bytes_ = 0;
  Computation stages_;  // Operations on whole arrays that the program does not have.
};

// Combiners and comparators work on single elements, which are on one device whatever they say.
void DropConstraintsOnElements(const Computation& computation) {
  for (const std::unique_ptr<Instruction>& owner : computation.instructions) {
    for (const std::shared_ptr<Computation>& region : owner->regions) {
      if (owner->opcode == kWhile || owner->opcode == kConditional) {
        DropConstraintsOnElements(*region);
        continue;
      }
      ForEachComputation(*region, [](Computation& inner) {
        Rewrite(inner, [](Builder&, Instruction& instruction) {
          const bool is_constraint = instruction.opcode == kShard &&
                                     instruction.get<Placement>().kind == Placement::Kind::kConstraint;
          return is_constraint ? std::optional(instruction.operands) : std::nullopt;
        });
      });
    }
  }
}

// Reports the shardings that the program asks about, and turns each question into dead code.
absl::Status Inspect(Module& module, const Shardings& shardings) {
  absl::Status status;
  ForEachComputation(*module.entry, [&](const Computation& computation) {
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      const auto* call = std::get_if<CustomCall>(&instruction->attributes);
      if (call == nullptr || call->target != "InspectSharding" || instruction->operands.size() != 1 ||
          instruction->shapes != ShapesOf(instruction->operands)) {
        continue;
      }
      const Sharding* const sharding = shardings.Find(instruction->operands[0]);
      const Sharding found =
          sharding != nullptr ? *sharding : Sharding::Replicated(instruction->shape().rank());
      status.Update(ScopedShardingInspector::Report(call->opaque, found, module.partition_count));
      instruction->opcode = kShard;
      instruction->attributes = Placement();
    }
  });
  return status;
}

}  // namespace
}  // namespace spmd

absl::StatusOr<bool> Partition(Module& module) {
  if (module.partition_count == 1 || module.is_partitioned) return false;
  spmd::DropConstraintsOnElements(*module.entry);
  const spmd::Shardings shardings = spmd::Propagate(module);
  KILN_RETURN_IF_ERROR(spmd::Inspect(module, shardings));
  module.entry = spmd::Partitioner(module, shardings)
                     .Run(*module.entry, module.parameter_shardings, module.result_shardings);
  module.is_partitioned = true;
  return true;
}

}  // namespace kiln
