#include "xla/backends/gpu/stage_emitter.h"

#include <utility>
#include <vector>

#include "xla/backends/gpu/atomic_update.h"
#include "xla/backends/gpu/lanes.h"
#include "xla/base/arithmetic.h"
#include "xla/codegen/elements.h"

namespace kiln::gpu {
namespace {

using enum Loop::Kind;

// One iteration of some of a stage's loops.
struct Point {
  std::vector<std::pair<int, llvm::Value*>> variables;  // Always within their loops.
  llvm::Value* exists;  // Otherwise they stand in for an iteration past the end.
};

class StageEmitter {
 public:
  StageEmitter(const BlockContext& block, const StageSchedule& schedule)
      : block_(block),
        schedule_(schedule),
        stage_(schedule.stage),
        flow_(block.flow),
        builder_(block.flow.builder()),
        nodes_(&block.flow, &block.program, &block.target, block.address),
        groups_(block.schedule.threads / schedule.group),
        width_(stage_.combiner.results.size()) {
    nodes_.UseNarrowIndices();
    for (int axis = 0; axis < std::ssize(block.tile_coordinates); ++axis) {
      nodes_.Bind(kFirstTileVariable + axis, block.tile_coordinates[axis]);
    }
  }

  void Emit() {
    llvm::Value* const divisor = builder_.getInt32(schedule_.group_is_minor ? schedule_.group : groups_);
    llvm::Value* group = builder_.CreateUDiv(block_.thread, divisor);
    member_ = builder_.CreateURem(block_.thread, divisor);
    if (!schedule_.group_is_minor) std::swap(group, member_);
    llvm::Value* const first =
        builder_.CreateAdd(builder_.CreateMul(block_.block_in_tile, builder_.getInt32(groups_)), group);
    LlvmValues none;
    Stride(kParallel, first, groups_ * block_.schedule.blocks_per_tile, none, [&](const Point& item) {
      if (stage_.kind == Stage::Kind::kMap) return Within(item, none, [&] { EmitMap(); });
      // A thread past the end repeats the last item, since the others of its warp wait for it.
      With(item,
           [&] { stage_.kind == Stage::Kind::kScan ? EmitScan(item.exists) : EmitReduction(item.exists); });
    });
  }

 private:
  llvm::Value* Constant(llvm::Value* like, int64_t value) {
    return llvm::ConstantInt::get(like->getType(), value);
  }

  llvm::Value* Both(llvm::Value* a, llvm::Value* b) {
    return a == builder_.getTrue() ? b : builder_.CreateAnd(a, b);
  }

  // Visits the iterations first, first + step, ... of the loops of one kind. All threads make as many trips.
  void Stride(Loop::Kind kind, llvm::Value* first, int64_t step, LlvmValues& carried,
              absl::FunctionRef<void(const Point&)> body) {
    const int64_t count = stage_.Iterations(stage_.LoopsOfKind(kind));
    first = builder_.CreateZExt(first, builder_.getIntNTy(count + step <= INT32_MAX ? 32 : 64));
    const auto visit = [&](llvm::Value* position) {
      Point point{{}, builder_.getTrue()};
      if (count % step != 0) Limit(position, Constant(position, count), point);
      for (int64_t loop = stage_.loop_count() - 1, left = count; left > 1; --loop) {
        if (stage_.loops[loop].kind != kind) continue;
        llvm::Value* const extent = Constant(position, stage_.loops[loop].extent);
        left /= stage_.loops[loop].extent;
        llvm::Value* variable = left == 1 ? position : builder_.CreateURem(position, extent);
        if (left > 1) position = builder_.CreateUDiv(position, extent);
        if (stage_.loops[loop].ragged_axis >= 0) Limit(variable, ExtentOf(loop, position->getType()), point);
        point.variables.emplace_back(loop, variable);
      }
      body(point);
    };
    if (count <= step) return visit(first);
    flow_.Loop(Constant(first, count), step, carried,
               [&](llvm::Value* start) { visit(builder_.CreateAdd(start, first)); });
  }

  void Limit(llvm::Value*& value, llvm::Value* end, Point& point) {
    point.exists = Both(point.exists, builder_.CreateICmpULT(value, end));
    value = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, value,
                                           builder_.CreateSub(end, Constant(end, 1)));
  }

  llvm::Value* ExtentOf(int64_t number, llvm::Type* type) {
    const Loop& loop = stage_.loops[number];
    llvm::Value* const extent = llvm::ConstantInt::get(type, loop.extent);
    if (loop.ragged_axis < 0) return extent;
    llvm::Value* const is_last =
        builder_.CreateICmpEQ(block_.tile_coordinates[loop.ragged_axis],
                              builder_.getInt32(block_.tile_counts[loop.ragged_axis] - 1));
    return builder_.CreateSelect(is_last, llvm::ConstantInt::get(type, loop.last_extent), extent);
  }

  void With(const Point& point, absl::FunctionRef<void()> body) {
    for (const auto& [loop, value] : point.variables) nodes_.Bind(loop, value);
    nodes_.With(kFirstScheduleVariable + 2, nullptr, body);  // Ends the scope, even if there is no variable.
  }

  void If(llvm::Value* condition, LlvmValues& carried, absl::FunctionRef<void()> body) {
    condition == builder_.getTrue() ? body() : flow_.If(condition, carried, body);
  }

  void Within(const Point& point, LlvmValues& carried, absl::FunctionRef<void()> body) {
    If(point.exists, carried, [&] { With(point, body); });
  }

  // Runs the loops of one kind, from `first` on, in this thread.
  void Nest(Loop::Kind kind, int first, LlvmValues& carried, absl::FunctionRef<void()> body) {
    while (first < stage_.loop_count() && stage_.loops[first].kind != kind) ++first;
    if (first == stage_.loop_count()) return body();
    llvm::Type* const type = builder_.getIntNTy(stage_.loops[first].extent < INT32_MAX ? 32 : 64);
    flow_.Loop(ExtentOf(first, type), 1, carried, [&](llvm::Value* variable) {
      nodes_.With(first, variable, [&] { Nest(kind, first + 1, carried, body); });
    });
  }

  LlvmValues Values(absl::Span<const Store> stores) {
    LlvmValues values;
    for (const Store& store : stores) values.push_back(nodes_.Emit(store.value));
    return values;
  }

  void Stores(absl::Span<const Store> stores, const LlvmValues& values) {
    for (size_t i = 0; i < values.size(); ++i) nodes_.EmitStore(stores[i], values[i]);
  }

  void EmitMap() {
    LlvmValues none;
    if (schedule_.is_atomic) {
      const Store& store = stage_.stores[0];
      const AtomicUpdate update = *FindAtomicUpdate(stage_, block_.program.graph);
      // Outside the guard's branch, whose code the node emitter does not keep track of.
      for (const Node* operand : update.function.results.empty() ? Nodes{store.value} : update.operands) {
        nodes_.Emit(operand);
      }
      return If(store.guard ? nodes_.Emit(store.guard) : builder_.getTrue(), none,
                [&] { EmitAtomicUpdate(update, store, nodes_, flow_, block_.dialect, block_.target); });
    }
    // A load that is hoisted would also be made by the threads that have no item, while this one stores.
    if (stage_.LoopsOfKind(kSequential) != 0 || schedule_.items() == 1) {
      for (const Access& access : AccessesOf(stage_)) {
        if (access.load && std::ranges::count(stage_.stores, access.array, &Store::array) > 0) {
          nodes_.MarkUpdated(access.array);
        }
      }
    }
    Nest(kSequential, 0, none, [&] { Stores(stage_.stores, Values(stage_.stores)); });
  }

  // The stores of one item of the box, for one of its terms.
  absl::Span<const Store> StoresOf(size_t item, int term) const {
    return absl::MakeConstSpan(stage_.stores).subspan((item * schedule_.terms + term) * width_, width_);
  }

  // `totals` holds a tuple for each item of the box.
  LlvmValues Tuple(const LlvmValues& totals, size_t item) const {
    return {totals.begin() + item * width_, totals.begin() + (item + 1) * width_};
  }

  LlvmValues Identities() {
    LlvmValues totals;
    for (size_t i = 0; i < stage_.stores.size() / schedule_.terms; ++i) {
      totals.push_back(nodes_.Emit(stage_.combiner.identity[i % width_]));
    }
    return totals;
  }

  LlvmValues Accumulate(const LlvmValues& total, absl::Span<const Store> term) {
    const Node* const product = term[0].value;
    if (!stage_.combiner.Contracts(product)) return nodes_.Combine(stage_.combiner, total, Values(term));
    return {EmitElementwise(
        builder_, block_.target.element_features, Opcode::kMultiplyAdd, {}, product->type, product->type,
        {nodes_.Emit(product->operands[0]), nodes_.Emit(product->operands[1]), total[0]})};
  }

  void Merge(LlvmValues& totals, const LlvmValues& others) {
    for (size_t item = 0; item < totals.size() / width_; ++item) {
      std::ranges::copy(nodes_.Merge(stage_.combiner, Tuple(totals, item), Tuple(others, item)),
                        &totals[item * width_]);
    }
  }

  void EmitReduction(llvm::Value* exists) {
    LlvmValues totals = Identities(), none;
    const size_t items = totals.size() / width_;
    const auto accumulate = [&] {
      for (int term = 0; term < schedule_.terms; ++term) {
        for (size_t item = 0; item < items; ++item) {
          std::ranges::copy(Accumulate(Tuple(totals, item), StoresOf(item, term)), &totals[item * width_]);
        }
      }
    };
    if (schedule_.group == 1) {
      Nest(kCombined, 0, totals, accumulate);
    } else {
      Stride(kCombined, member_, schedule_.group, totals,
             [&](const Point& term) { Within(term, totals, accumulate); });
      MergeGroup(totals);
    }
    If(schedule_.group == 1 ? exists : Both(exists, builder_.CreateIsNull(member_)), none, [&] {
      for (size_t item = 0; item < items; ++item) Stores(StoresOf(item, 0), Tuple(totals, item));
    });
  }

  // Leaves the group's totals in its first member.
  void MergeGroup(LlvmValues& totals) {
    const int threads = block_.schedule.threads, in_warp = schedule_.GroupInWarp(block_.warp_size, threads);
    const int spacing = schedule_.group_is_minor ? 1 : groups_;
    for (int distance = spacing; distance < spacing * in_warp; distance *= 2) {
      Merge(totals,
            ValuesOfLane(block_.dialect, builder_, totals, builder_.CreateXor(block_.thread, distance)));
    }
    if (in_warp == schedule_.group) return;

    // Each warp's share of a group has a slot. Those of one group are `spacing` apart.
    llvm::Value* const memory = block_.dialect.SharedArray(
        block_.schedule.exchange_offset, schedule_.ExchangeBytes(block_.warp_size, threads));
    llvm::Value* const slot = builder_.CreateAdd(
        builder_.CreateMul(builder_.CreateUDiv(block_.thread, builder_.getInt32(spacing * in_warp)),
                           builder_.getInt32(spacing)),
        builder_.CreateURem(block_.thread, builder_.getInt32(spacing)));
    llvm::Value* const own = builder_.CreateGEP(builder_.getInt32Ty(), memory, slot);
    const auto address = [&](size_t word, int warp) {
      return builder_.CreateConstGEP1_64(builder_.getInt32Ty(), own,
                                         word * threads / in_warp + warp * spacing);
    };
    LlvmValues words = ToWords(builder_, totals), none;
    flow_.If(builder_.CreateIsNull(builder_.CreateURem(member_, builder_.getInt32(in_warp))), none, [&] {
      for (size_t word = 0; word < words.size(); ++word) builder_.CreateStore(words[word], address(word, 0));
    });
    block_.dialect.Barrier();
    flow_.If(builder_.CreateIsNull(member_), totals, [&] {
      for (int warp = 1; warp < schedule_.group / in_warp; ++warp) {
        for (size_t word = 0; word < words.size(); ++word) {
          words[word] = builder_.CreateLoad(builder_.getInt32Ty(), address(word, warp));
        }
        Merge(totals, FromWords(builder_, words, totals));
      }
    });
    const bool reuses_slots = schedule_.items() > groups_ * block_.schedule.blocks_per_tile;
    if (reuses_slots) block_.dialect.Barrier();
  }

  // The group takes as many terms at a time as it has members, and scans them in doubling steps.
  void EmitScan(llvm::Value* exists) {
    LlvmValues carry = Identities(), none;
    Stride(kCombined, member_, schedule_.group, carry, [&](Point term) {
      term.exists = Both(term.exists, exists);
      LlvmValues sums = Identities();
      Within(term, sums, [&] { sums = Values(stage_.stores); });
      for (int distance = 1; distance < schedule_.group; distance *= 2) {
        llvm::Value* const step = builder_.getInt32(distance);
        const LlvmValues earlier =
            ValuesOfLane(block_.dialect, builder_, sums, builder_.CreateSub(block_.thread, step));
        const LlvmValues longer = nodes_.Combine(stage_.combiner, earlier, sums);
        for (size_t i = 0; i < width_; ++i) {
          sums[i] = SelectLanes(builder_, builder_.CreateICmpUGE(member_, step), longer[i], sums[i]);
        }
      }
      carry = nodes_.Combine(stage_.combiner, carry, sums);
      Within(term, none, [&] { Stores(stage_.stores, carry); });
      if (schedule_.group > 1) {
        carry = ValuesOfLane(block_.dialect, builder_, carry,
                             builder_.CreateOr(block_.thread, schedule_.group - 1));
      }
    });
  }

  const BlockContext& block_;
  const StageSchedule& schedule_;
  const Stage& stage_;
  ControlFlow& flow_;
  llvm::IRBuilder<>& builder_;
  NodeEmitter nodes_;
  const int groups_;               // In a block.
  const size_t width_;             // The elements in a tuple of the combiner.
  llvm::Value* member_ = nullptr;  // This thread's number in its group.
};

}  // namespace

void EmitStage(const BlockContext& block, const StageSchedule& schedule) {
  StageEmitter(block, schedule).Emit();
}

}  // namespace kiln::gpu
