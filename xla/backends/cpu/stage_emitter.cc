#include "xla/backends/cpu/stage_emitter.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>
#include <vector>

#include "xla/backends/cpu/schedule.h"
#include "xla/backends/cpu/streaming.h"
#include "xla/codegen/vectors.h"

namespace kiln::cpu {
namespace {

// One of the iterations that an unrolled body interleaves.
struct Copy {
  Indices variables;  // What each of the loops so far stands for.
  bool is_partial = false;
  int accumulator = 0;
};
using Copies = std::vector<Copy>;

// Scheduling is substitution: a loop's variable becomes a base, plus an offset per copy, plus a lane.
class StageEmitter {
 public:
  StageEmitter(const TileContext& context, Stage stage, Schedule schedule)
      : context_(context),
        flow_(*context.flow),
        builder_(flow_.builder()),
        graph_(context.program->graph),
        stage_(std::move(stage)),
        schedule_(std::move(schedule)),
        nodes_(context.NewNodeEmitter(schedule_.lanes)),
        count_(stage_.stores.size()) {
    const std::vector<Access> accesses = AccessesOf(stage_);
    for (const Store& store : stage_.stores) {
      if (stage_.LoopsOfKind(Loop::Kind::kSequential)) nodes_.MarkUpdated(store.array);
      in_place_ |= std::ranges::any_of(
          accesses, [&](const Access& access) { return access.load && access.array == store.array; });
    }
    for (const Node* function : schedule_.called) nodes_.CallInsteadOfInlining(function);
    first_combined_ = std::countr_zero(stage_.LoopsOfKind(Loop::Kind::kCombined));
    across_lanes_ = schedule_.vector_loop >= first_combined_;
  }

  void Emit() { Enter(0, {Copy()}); }

 private:
  void Enter(int loop, const Copies& copies) {
    if (loop == first_combined_) return EmitCombination(copies);
    if (loop < stage_.loop_count()) return EmitLoop(loop, copies);
    if (stage_.kind == Stage::Kind::kMap) return EmitMap(copies);
    for (const Copy& copy : copies) {
      if (stage_.kind == Stage::Kind::kScan) EmitScanStep(copy);
      if (stage_.kind == Stage::Kind::kReduce) EmitReduceStep(copy);
    }
  }

  // Emits `size` iterations of a loop, from `base`, as one body.
  void EmitBlock(int loop, const Copies& outer, const Index& base, int64_t size) {
    const int lanes = loop == schedule_.vector_loop ? schedule_.lanes : 1;
    if (size % lanes != 0) nodes_.set_partial_lanes(partial_lanes_ = static_cast<int>(size % lanes));
    Copies copies;
    for (const Copy& parent : outer) {
      for (int64_t offset = 0; offset < size; offset += lanes) {
        Copy& copy = copies.emplace_back(parent);
        const bool is_partial = size - offset < lanes;
        // A lane variable of extent one would be simplified away, and leave a scalar among vectors.
        const Index lane = lanes == 1 ? 0
                                      : graph_.Variable(is_partial ? kPartialLaneVariable : kLaneVariable,
                                                        std::clamp<int64_t>(size - offset, 2, lanes));
        copy.variables.push_back(base + offset + lane);
        copy.is_partial |= is_partial;
        if (loop >= first_combined_) {
          copy.accumulator = parent.accumulator * schedule_.unroll[loop] + static_cast<int>(offset / lanes);
        }
      }
    }
    Enter(loop + 1, copies);
  }

  void EmitBlockAt(int loop, const Copies& outer, llvm::Value* base, int64_t last_base, int64_t size) {
    nodes_.With(loop, base, [&] {
      EmitBlock(loop, outer, graph_.Variable(loop, std::max<int64_t>(last_base + 1, 2)), size);
    });
  }

  void Count(int loop, llvm::Value* end, int64_t step, absl::FunctionRef<void(llvm::Value* counter)> body) {
    flow_.Loop(end, step, accumulators_, body, loop < schedule_.long_loops ? context_.cancelled : nullptr);
  }

  // Whole steps from `start`, then what remains before `end`.
  void EmitRange(int loop, const Copies& outer, int64_t start, int64_t end, int64_t step) {
    const int64_t length = (end - start) / step * step;
    if (length == step) EmitBlock(loop, outer, start, step);
    if (length > step) {
      Count(loop, builder_.getInt64(length), step, [&](llvm::Value* counter) {
        nodes_.With(loop, counter,
                    [&] { EmitBlock(loop, outer, graph_.Variable(loop, length - step + 1) + start, step); });
      });
    }
    if (start + length < end) EmitBlock(loop, outer, start + length, end - start - length);
  }

  void EmitLoop(int number, const Copies& outer) {
    const Loop& loop = stage_.loops[number];
    const int64_t step =
        int64_t{schedule_.unroll[number]} * (number == schedule_.vector_loop ? schedule_.lanes : 1);
    const bool ragged = loop.ragged_axis >= 0;
    const int64_t whole = loop.extent, last = ragged ? loop.last_extent : whole;

    if (number == stage_.loop_count() - 1 && schedule_.interior_end > 0) {
      EmitRange(number, outer, 0, schedule_.interior_start, step);
      EmitRange(number, outer, schedule_.interior_start, schedule_.interior_end, step);
      return EmitRange(number, outer, schedule_.interior_end, whole, step);
    }

    // Where computing an element twice does no harm, the last vector overlaps the one before it.
    if ((whole % step || last % step) && last >= step && stage_.kind == Stage::Kind::kMap && !in_place_) {
      llvm::Value* const last_base = context_.ByTile(loop, whole - step, last - step);
      return Count(number, context_.ByTile(loop, whole, last), step, [&](llvm::Value* counter) {
        EmitBlockAt(number, outer, builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, counter, last_base),
                    whole - step, step);
      });
    }

    if (!ragged) return EmitRange(number, outer, 0, whole, step);

    const int64_t whole_end = whole - whole % step, last_end = last - last % step;
    const auto emit_steps = [&] {
      Count(number, context_.ByTile(loop, whole_end, last_end), step,
            [&](llvm::Value* counter) { EmitBlockAt(number, outer, counter, whole_end - step, step); });
    };

    llvm::Value* const is_last = context_.IsLastTile(loop.ragged_axis);
    if (last_end > 0) emit_steps();
    if (last_end == 0 && whole_end > 0) flow_.If(builder_.CreateNot(is_last), accumulators_, emit_steps);
    for (const int64_t extent : {whole, last}) {
      const int64_t end = extent - extent % step;
      if (end == extent) continue;
      flow_.If(extent == last ? is_last : builder_.CreateNot(is_last), accumulators_,
               [&] { EmitBlockAt(number, outer, builder_.getInt64(end), end, extent - end); });
    }
  }

  std::vector<Store> StoresOf(const Copy& copy) {
    Substitution substitution(&graph_);
    for (int loop = 0; loop < stage_.loop_count(); ++loop) {
      substitution.Set(loop, loop < std::ssize(copy.variables) ? copy.variables[loop] : Index());
    }
    Stage instance{.stores = stage_.stores};
    Substitute(instance, substitution);
    return std::move(instance.stores);
  }

  void EmitMap(const Copies& copies) {
    std::vector<Store> stores;
    for (const Copy& copy : copies) std::ranges::move(StoresOf(copy), std::back_inserter(stores));
    const LlvmValues values = Terms(stores);
    for (size_t i = 0; i < stores.size(); ++i) nodes_.EmitStore(stores[i], values[i]);
  }

  LlvmValues Vectors(NodeSpan elements) {
    LlvmValues values;
    for (const Node* element : elements) values.push_back(nodes_.EmitVector(element));
    return values;
  }

  LlvmValues Terms(const std::vector<Store>& stores) {
    Nodes elements;
    for (const Store& store : stores) elements.push_back(store.value);
    return Vectors(elements);
  }

  LlvmValues Accumulator(int number) const {
    const auto first = accumulators_.begin() + static_cast<ptrdiff_t>(number * count_);
    return {first, first + static_cast<ptrdiff_t>(count_)};
  }

  void SetAccumulator(int number, const LlvmValues& values) {
    std::ranges::copy(values, accumulators_.begin() + static_cast<ptrdiff_t>(number * count_));
  }

  // Lane i of each result is lane source(i) of its value, or of its partner in `others` beyond those.
  LlvmValues Shuffled(const LlvmValues& values, const LlvmValues& others, int lanes,
                      absl::FunctionRef<int(int)> source) {
    LlvmValues results;
    for (size_t i = 0; i < values.size(); ++i) {
      results.push_back(Shuffle(builder_, values[i], others.empty() ? nullptr : others[i], lanes, source));
    }
    return results;
  }

  void EmitCombination(Copies results) {
    int chains = 1;
    for (int loop = first_combined_; loop < stage_.loop_count(); ++loop) chains *= schedule_.unroll[loop];
    const LlvmValues identity = Vectors(stage_.combiner.identity);
    for (size_t i = 0; i < results.size() * chains; ++i) {
      accumulators_.insert(accumulators_.end(), identity.begin(), identity.end());
    }
    for (size_t i = 0; i < results.size(); ++i) results[i].accumulator = static_cast<int>(i);
    EmitLoop(first_combined_, results);

    for (size_t i = 0; i < results.size() && stage_.kind == Stage::Kind::kReduce; ++i) {
      const int first = static_cast<int>(i) * chains;
      LlvmValues total = Accumulator(first);
      for (int chain = 1; chain < chains; ++chain) {
        total = nodes_.Merge(stage_.combiner, total, Accumulator(first + chain));
      }
      if (across_lanes_) total = nodes_.MergeLanes(stage_.combiner, total);
      const std::vector<Store> stores = StoresOf(results[i]);
      for (size_t k = 0; k < count_; ++k) nodes_.EmitStore(stores[k], total[k]);
    }
    accumulators_.clear();
  }

  void EmitReduceStep(const Copy& copy) {
    const std::vector<Store> stores = StoresOf(copy);
    const LlvmValues old = Accumulator(copy.accumulator);
    const Node* term = stores[0].value;
    LlvmValues next;
    if (stage_.combiner.Contracts(term)) {
      const auto argument = [&](int number) { return graph_.Argument(number, term->type); };
      const Combiner fused{.results = {graph_.Elementwise(Opcode::kMultiplyAdd, term->type,
                                                          {argument(1), argument(2), argument(0)})}};
      next = nodes_.Combine(fused, old, Vectors(term->operands));
    } else {
      next = nodes_.Combine(stage_.combiner, old, Terms(stores));
    }
    for (size_t i = 0; i < count_ && copy.is_partial && across_lanes_; ++i) {
      next[i] = SelectLanes(
          builder_, LaneMask(builder_, schedule_.lanes, [&](int lane) { return lane < partial_lanes_; }),
          next[i], old[i]);
    }
    SetAccumulator(copy.accumulator, next);
  }

  void EmitScanStep(const Copy& copy) {
    const std::vector<Store> stores = StoresOf(copy);
    const int lanes = schedule_.lanes;
    LlvmValues terms = Terms(stores);
    for (int distance = 1; across_lanes_ && distance < lanes; distance *= 2) {
      const LlvmValues earlier = Shuffled(terms, Vectors(stage_.combiner.identity), lanes, [&](int lane) {
        return lane >= distance ? lane - distance : lanes + lane;
      });
      terms = nodes_.Combine(stage_.combiner, earlier, terms);
    }
    const LlvmValues running = nodes_.Combine(stage_.combiner, Accumulator(copy.accumulator), terms);
    for (size_t i = 0; i < count_; ++i) nodes_.EmitStore(stores[i], running[i]);
    SetAccumulator(copy.accumulator,
                   across_lanes_ ? Shuffled(running, {}, lanes, [&](int) { return lanes - 1; }) : running);
  }

  const TileContext& context_;
  ControlFlow& flow_;
  llvm::IRBuilder<>& builder_;
  NodeGraph& graph_;
  Stage stage_;
  const Schedule schedule_;
  NodeEmitter nodes_;
  const size_t count_;  // Of stores, and so of the values in an accumulator.
  int first_combined_;
  bool across_lanes_;  // The vector loop is a combined one.
  bool in_place_ = false;
  int partial_lanes_ = 0;
  LlvmValues accumulators_;
};

}  // namespace

NodeEmitter TileContext::NewNodeEmitter(int lanes) const {
  NodeEmitter nodes(flow, program, target, address, lanes);
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    nodes.Bind(kFirstTileVariable + static_cast<int>(axis), coordinates[axis]);
  }
  return nodes;
}

llvm::Value* TileContext::IsLastTile(int axis) const {
  return flow->builder().CreateICmpEQ(coordinates[axis], flow->builder().getInt64(tile_counts[axis] - 1));
}

llvm::Value* TileContext::ByTile(const Loop& loop, int64_t whole, int64_t last) const {
  llvm::IRBuilder<>& builder = flow->builder();
  if (loop.ragged_axis < 0 || whole == last) return builder.getInt64(whole);
  return builder.CreateSelect(IsLastTile(loop.ragged_axis), builder.getInt64(last), builder.getInt64(whole));
}

void EmitLoops(const TileContext& context, Stage stage) {
  Schedule schedule =
      ChooseSchedule(stage, Product(context.tile_counts), context.program->graph, *context.target);
  std::vector<Stage> maps = StreamRows(stage, schedule, *context.program, *context.target);
  for (Stage& map : maps) EmitLoops(context, std::move(map));
  if (maps.empty()) StageEmitter(context, std::move(stage), std::move(schedule)).Emit();
}

}  // namespace kiln::cpu
