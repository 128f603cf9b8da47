#include "xla/buffers/copy_elision.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "xla/kernel/step_order.h"

namespace kiln {
namespace {

// Below this a copy is as quick as a swap, and lets the loop become one function.
constexpr int64_t kMinSwapBytes = 4096;
constexpr int64_t kDistancePerStep = 2048;

class BlockElision {
 public:
  BlockElision(Program& program, Block& block, bool is_loop_body)
      : program_(program),
        block_(block),
        finish_(TakeLast(block)),
        order_(block),
        is_loop_body_(is_loop_body) {}

  void Run() {
    for (int step = 0; step < std::ssize(block_); ++step) {
      for (const ArrayId array : block_[step].reads) storages_[array].accessors.push_back(step);
      for (const ArrayId array : block_[step].writes) {
        storages_[array].accessors.push_back(step);
        storages_[array].writers.push_back(step);
      }
    }
    for (const ArrayId array : finish_.reads) ++storages_[array].final_reads;
    for (const ArrayId array : finish_.writes) storages_[array].is_destination = true;

    for (int step = 0; step < std::ssize(block_); ++step) {
      if (block_[step].kind == Step::Kind::kCopy) TakeOverSource(step);
    }
    for (size_t i = 0; i < finish_.reads.size(); ++i) {
      ComputeInPlace(Find(finish_.reads[i]), finish_.writes[i]);
    }

    order_.Apply(block_);
    for (Step& step : block_) RenameArrays(step, program_.graph, [&](ArrayId array) { return Find(array); });
    std::erase_if(
        block_, [](const Step& step) { return step.kind == Step::Kind::kCopy && step.reads == step.writes; });
    AppendRemainingCopies();
  }

 private:
  // The arrays that have become one. `accessors` are those of the latest, which all others precede.
  struct Storage {
    std::vector<int> accessors, writers;
    int final_reads = 0;
    bool is_destination = false;
    bool given_away = false;

    bool is_owned() const { return is_destination || !writers.empty(); }
  };

  static Step TakeLast(Block& block) {
    Step last = std::move(block.back());
    block.pop_back();
    return last;
  }

  ArrayId Find(ArrayId array) const {
    const auto found = renames_.find(array);
    return found == renames_.end() ? array : Find(found->second);
  }

  // Reordering takes time in proportion to the distance. A block that has used up its share keeps the copies
  // that would need more.
  bool TryOrder(absl::Span<const int> earlier, int later) {
    int distance = 0;
    for (const int step : earlier)
      distance = std::max(distance, order_.position(step) - order_.position(later));
    if (distance > distance_left_) return false;
    distance_left_ -= distance;
    return order_.TryOrder(earlier, later);
  }

  // An update can have its operand's own array if every other reader can go first.
  void TakeOverSource(int copy) {
    const ArrayId from = block_[copy].reads[0], to = block_[copy].writes[0], root = Find(from);
    Storage &source = storages_[from], &target = storages_[to], &shared = storages_[root];
    if (!shared.is_owned() || source.final_reads > 0 || source.given_away || target.writers.size() < 2) {
      return;
    }
    if (!TryOrder(source.accessors, target.writers[1])) return;
    source.given_away = true;
    renames_[to] = root;
    shared.final_reads += target.final_reads;
    latest_[root] = to;
  }

  // Whether the step reads each element of `old` only in the iteration that writes that element of `next`.
  bool OverwritesElementwise(const Step& step, ArrayId old, ArrayId next) const {
    if (step.kind != Step::Kind::kKernel || step.stages[0].kind != Stage::Kind::kMap) return false;
    const Stage& stage = step.stages[0];
    if (stage.Iterations() != program_.arrays[next].size) return false;
    const Index& written = std::ranges::find(stage.stores, next, &Store::array)->position;
    return std::ranges::all_of(AccessesOf(stage), [&](const Access& access) {
      return Find(access.array) != old || (access.load && *access.position == written);
    });
  }

  // A result can be computed straight into its destination if everything that uses the old contents can go
  // first.
  void ComputeInPlace(ArrayId from, ArrayId to) {
    Storage &source = storages_[from], &target = storages_[to];
    if (source.is_destination || source.writers.empty() || target.final_reads > 0) return;
    const int writer = source.writers.front();
    const auto latest = latest_.find(to);
    std::vector<int> earlier = storages_[latest == latest_.end() ? to : latest->second].accessors;
    if (std::erase(earlier, writer) > 0 && !OverwritesElementwise(block_[writer], to, from)) return;
    if (!TryOrder(earlier, writer)) return;
    renames_[from] = to;
    target.final_reads += source.final_reads;
  }

  // The copies that end the block happen all at once, so none may read what another has written.
  void AppendRemainingCopies() {
    std::vector<std::pair<ArrayId, ArrayId>> copies, swaps;
    absl::flat_hash_set<ArrayId> overwritten, kept;
    for (size_t i = 0; i < finish_.reads.size(); ++i) {
      (Find(finish_.reads[i]) == finish_.writes[i] ? kept : overwritten).insert(finish_.writes[i]);
    }
    for (size_t i = 0; i < finish_.reads.size(); ++i) {
      ArrayId from = Find(finish_.reads[i]);
      const ArrayId to = finish_.writes[i];
      if (from == to) continue;
      const Array destination = program_.arrays[to];
      if (is_loop_body_ && destination.bytes() >= kMinSwapBytes && storages_[from].is_owned() &&
          kept.insert(from).second) {
        swaps.emplace_back(from, to);
        overwritten.insert(from);
        continue;
      }
      copies.emplace_back(from, to);
    }
    for (auto& [from, to] : copies) {
      if (!overwritten.contains(from)) continue;
      const ArrayId saved = program_.AddArray({program_.arrays[from].type, program_.arrays[from].size});
      block_.push_back(Step::Copy(std::exchange(from, saved), saved));
    }
    for (size_t i = 0; i < swaps.size(); ++i) {
      const auto [from, to] = swaps[i];
      if (from == to) continue;
      block_.push_back({.kind = Step::Kind::kSwap, .reads = {from, to}, .writes = {from, to}});
      for (size_t later = i + 1; later < swaps.size(); ++later) {
        if (swaps[later].first == to) swaps[later].first = from;
      }
    }
    for (const auto& [from, to] : copies) block_.push_back(Step::Copy(from, to));
  }

  Program& program_;
  Block& block_;
  const Step finish_;
  StepOrder order_;
  const bool is_loop_body_;
  int64_t distance_left_ = kDistancePerStep * std::ssize(block_);
  absl::node_hash_map<ArrayId, Storage> storages_;
  absl::flat_hash_map<ArrayId, ArrayId> renames_, latest_;
};

void ElideCopies(Program& program, Block& block, bool is_loop_body) {
  for (Step& step : block) {
    for (Block& inner : step.blocks) ElideCopies(program, inner, step.kind == Step::Kind::kWhile);
  }
  BlockElision(program, block, is_loop_body).Run();
}

}  // namespace

void ElideCopies(Program& program) { ElideCopies(program, program.steps, /*is_loop_body=*/false); }

}  // namespace kiln
