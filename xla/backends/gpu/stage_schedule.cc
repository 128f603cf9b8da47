#include "xla/backends/gpu/stage_schedule.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "xla/backends/gpu/architecture.h"
#include "xla/backends/gpu/atomic_update.h"
#include "xla/base/arithmetic.h"
#include "xla/kernel/transforms.h"

namespace kiln::gpu {
namespace {

using enum Loop::Kind;

// Up to this many updates that may collide are quicker in order, in one thread, than as atomics.
constexpr int64_t kMaxOrderedUpdates = 8;
// With fewer, a thread spends more on merging with its group than coalescing saves.
constexpr int64_t kMinTermsPerThread = 8;
constexpr int64_t kLoadsInFlight = 8;
// These bound a box's registers and code.
constexpr int64_t kMaxBoxWords = 32;
constexpr int64_t kMaxBoxCost = 768;

int64_t Iterations(const Stage& stage, Loop::Kind kind) { return stage.Iterations(stage.LoopsOfKind(kind)); }

int64_t WordsOf(const Stage& stage) {
  int64_t words = 0;
  for (const Store& store : stage.stores) words += CeilDivide(ByteWidth(store.value->type), 4);
  return words;
}

class Scheduler {
 public:
  Scheduler(Stage stage, Program& program, const ThreadBudget& budget)
      : program_(program), budget_(budget), schedule_{std::move(stage)}, stage_(schedule_.stage) {}

  StageSchedule Run() {
    const bool may_collide = stage_.LoopsOfKind(kSequential) != 0;
    if (may_collide && !SpreadUpdates()) return std::move(schedule_);
    CollapseLoops(stage_, program_.graph);
    if (stage_.ReducesInOrder()) return std::move(schedule_);
    OrderLoops();
    if (!may_collide && stage_.kind != Stage::Kind::kScan) ApplyBox(ChooseBox());
    if (stage_.kind != Stage::Kind::kMap) ChooseGroup();
    return std::move(schedule_);
  }

 private:
  bool SpreadUpdates() {
    if (budget_.block == 1 || Iterations(stage_, kSequential) <= kMaxOrderedUpdates) return false;
    const std::optional<AtomicUpdate> update = FindAtomicUpdate(stage_, program_.graph);
    if (!update || (budget_.is_deterministic && !update->IsOrderIndependent())) return false;
    for (Loop& loop : stage_.loops) loop.kind = kParallel;
    return schedule_.is_atomic = true;
  }

  // A reduction stores too seldom for that to matter as much as its loads do.
  double WeightOf(const Access& access) const {
    const bool is_shared = program_.arrays[access.array].place == Array::Place::kPrivate;
    const bool repeats = (access.position->variables() & stage_.LoopsOfKind(kCombined)) != 0;
    return (is_shared ? 0.25 : 1.0) / static_cast<double>(repeats ? 1 : Iterations(stage_, kCombined));
  }

  // Puts last the loop along which neighbouring threads touch the fewest sectors of memory.
  void OrderLoops() {
    if (stage_.loops.empty()) return;
    const std::vector<Access> accesses = AccessesOf(stage_);
    const auto sectors = [&](int loop) {
      double total = 0;
      for (const Access& access : accesses) {
        const bool is_irregular = access.position->irregular_variables() & Only(loop);
        const int64_t width = ByteWidth(program_.arrays[access.array].type);
        total +=
            WeightOf(access) *
            std::min<double>(32, is_irregular ? 2 * width : std::abs(access.position->Stride(loop)) * width);
      }
      // A loop that the output does not move along is no good, however little it touches.
      return total + (total == 0 ? 32 : 0);
    };
    const Access& lead = *std::ranges::max_element(accesses, {}, [&](const Access& access) {
      return WeightOf(access) * static_cast<double>(stage_.Iterations(access.position->variables()));
    });
    std::vector<int> order(stage_.loops.size());
    std::iota(order.begin(), order.end(), 0);
    if (lead.position->is_affine()) {
      std::ranges::stable_sort(order, std::greater(),
                               [&](int loop) { return std::abs(lead.position->Stride(loop)); });
    }
    const auto minor = std::ranges::min_element(order.rbegin(), order.rend(), {}, sectors);
    std::rotate(minor.base() - 1, minor.base(), order.end());
    schedule_.group_is_minor = stage_.loops[order.back()].kind == kCombined;
    ReorderLoops(stage_, program_.graph, order);
  }

  // The instructions that reach memory for each original iteration. A box shares those that do not vary
  // within it, and joins those that are contiguous.
  double AccessesPerIteration(absl::Span<const Access> accesses, DimensionSpan box) const {
    double total = 0;
    for (const Access& access : accesses) {
      double count = WeightOf(access);
      for (int loop = 0; loop < stage_.loop_count(); ++loop) {
        const bool is_contiguous =
            access.position->Stride(loop) == 1 && !(access.position->irregular_variables() & Only(loop));
        const int64_t widest = kWidestAccessBytes / ByteWidth(program_.arrays[access.array].type);
        const bool varies = access.position->variables() & Only(loop);
        count /= static_cast<double>(!varies ? box[loop] : is_contiguous ? std::min(box[loop], widest) : 1);
      }
      total += count;
    }
    return total;
  }

  // Doubles one side at a time, while that saves accesses and leaves enough threads.
  Dimensions ChooseBox() const {
    const std::vector<Access> accesses = AccessesOf(stage_);
    const int64_t largest = std::min(kMaxBoxCost / IterationCost(stage_),
                                     stage_.kind == Stage::Kind::kMap ? 16 : 4 * kMaxBoxWords);
    // The threads that can share a row.
    const int64_t sharing =
        schedule_.group_is_minor
            ? std::clamp<int64_t>(Iterations(stage_, kCombined) / kMinTermsPerThread, 1, budget_.block)
            : 1;
    Dimensions box(stage_.loops.size(), 1);
    for (int64_t items = 1, terms = 1; 2 * items * terms <= largest;) {
      const bool may_lose_threads = Iterations(stage_, kParallel) * sharing >= 2 * items * budget_.wanted &&
                                    2 * items * WordsOf(stage_) <= kMaxBoxWords;
      const bool may_lose_terms = !schedule_.group_is_minor ||
                                  Iterations(stage_, kCombined) >= 2 * terms * budget_.warp_size ||
                                  Iterations(stage_, kParallel) >= budget_.wanted;
      int best = -1;
      double fewest = 0.85 * AccessesPerIteration(accesses, box);
      for (int i = stage_.loop_count() - 1; i >= 0; --i) {
        const Loop& loop = stage_.loops[i];
        if (!(loop.kind == kParallel ? may_lose_threads : may_lose_terms)) continue;
        if (std::gcd(loop.extent, loop.last_extent) % (2 * box[i]) != 0) continue;
        box[i] *= 2;
        if (const double count = AccessesPerIteration(accesses, box); count < fewest) {
          std::tie(best, fewest) = std::pair(i, count);
        }
        box[i] /= 2;
      }
      if (best < 0) break;
      box[best] *= 2;
      (stage_.loops[best].kind == kParallel ? items : terms) *= 2;
    }
    // A thread that sums down a column needs several loads in flight, and only NVIDIA's assembler unrolls.
    for (int i = stage_.loop_count() - 1; i >= 0 && !schedule_.group_is_minor; --i) {
      const Loop& loop = stage_.loops[i];
      while (loop.kind == kCombined && 2 * Product(box) <= std::min(largest, kLoadsInFlight) &&
             std::gcd(loop.extent, loop.last_extent) % (2 * box[i]) == 0 &&
             Iterations(stage_, kCombined) >= 64 * box[i]) {
        box[i] *= 2;
      }
    }
    return box;
  }

  void ApplyBox(DimensionSpan box) {
    if (Product(box) == 1) return;
    const Stage original = stage_;
    stage_.loops.clear();
    stage_.stores.clear();
    Indices corner;
    std::vector<int> fastest_first;
    for (int i = 0; i < original.loop_count(); ++i) {
      const Loop& loop = original.loops[i];
      corner.push_back(stage_.AddLoop(program_.graph, loop.extent / box[i], loop.kind) * box[i]);
      if (loop.ragged_axis >= 0) {
        stage_.loops.back() = {loop.extent / box[i], loop.kind, loop.ragged_axis, loop.last_extent / box[i]};
      }
      if (loop.kind == kCombined) schedule_.terms *= static_cast<int>(box[i]);
      fastest_first.insert(fastest_first.begin(), i);
    }
    std::ranges::stable_partition(fastest_first, [&](int i) { return original.loops[i].kind == kCombined; });
    for (int64_t number = 0; number < Product(box); ++number) {
      Substitution substitution(&program_.graph);
      int64_t rest = number;
      for (const int i : fastest_first) {
        substitution.Set(i, corner[i] + std::exchange(rest, rest / box[i]) % box[i]);
      }
      Stage copy{.stores = original.stores};
      Substitute(copy, substitution);
      stage_.stores.insert(stage_.stores.end(), copy.stores.begin(), copy.stores.end());
    }
  }

  void ChooseGroup() {
    const int64_t terms = Iterations(stage_, kCombined), items = schedule_.items();
    const bool is_scan = stage_.kind == Stage::Kind::kScan;
    // Neighbours in different groups should still fill a sector or two.
    const int64_t neighbours = schedule_.group_is_minor ? 1 : std::min<int64_t>(PowerOfTwoAbove(items), 8);
    const int64_t largest = is_scan ? std::min(budget_.warp_size, budget_.block) : budget_.block / neighbours;
    for (int& group = schedule_.group; 2 * group <= std::min(largest, terms);) {
      const bool coalesces = schedule_.group_is_minor && group < budget_.warp_size &&
                             terms * schedule_.terms >= (is_scan ? 16 : 2 * group * kMinTermsPerThread);
      const bool adds_threads = 2 * schedule_.threads() <= budget_.wanted && terms >= 4 * group;
      if (!coalesces && !adds_threads) break;
      group *= 2;
      if (schedule_.ExchangeBytes(budget_.warp_size, budget_.block) > kExchangeBytes) {
        group /= 2;
        break;
      }
    }
    schedule_.group_is_minor |= is_scan;
  }

  Program& program_;
  const ThreadBudget budget_;
  StageSchedule schedule_;
  Stage& stage_;
};

}  // namespace

int StageSchedule::GroupInWarp(int warp_size, int block) const {
  return group_is_minor ? std::min(group, warp_size) : std::clamp(warp_size / (block / group), 1, group);
}

int64_t StageSchedule::ExchangeBytes(int warp_size, int block) const {
  const int in_warp = GroupInWarp(warp_size, block);
  return in_warp == group || stage.kind == Stage::Kind::kScan ? 0
                                                              : 4 * WordsOf(stage) / terms * block / in_warp;
}

StageSchedule ScheduleStage(Stage stage, Program& program, const ThreadBudget& budget) {
  return Scheduler(std::move(stage), program, budget).Run();
}

int64_t IterationCost(const Stage& stage) {
  constexpr int64_t kAccessCost = 3;
  int64_t cost = std::ssize(stage.stores) * (stage.kind == Stage::Kind::kReduce ? 1 : kAccessCost);
  ForEachNode(stage, [&](const Node* node) {
    if (node->kind == Node::Kind::kElementwise) cost += ElementwiseCost(node->opcode, node->type);
    if (node->kind == Node::Kind::kLoad || !node->index.is_constant()) cost += kAccessCost;
  });
  return std::max<int64_t>(cost, 1);
}

}  // namespace kiln::gpu
