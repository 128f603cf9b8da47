#include "xla/fusion/small_steps.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "xla/base/arithmetic.h"

namespace kiln {
namespace {

// What some steps would add to a function.
struct Footprint {
  int64_t stages = 0, nodes = 0;
  absl::flat_hash_set<ArrayId> arrays;

  void Add(const Step& outermost) {
    ForEachStep(outermost, [&](const Step& step) {
      stages += std::ssize(step.stages);
      for (const Stage& stage : step.stages) ForEachNode(stage, [&](const Node*) { ++nodes; });
      for (const ArrayId array : ArraysOf(step)) arrays.insert(array);
    });
  }
};

// LLVM's time grows faster than the size of a function.
constexpr int64_t kMaxStagesInLoop = 2000, kMaxNodesInLoop = 12000;
constexpr int64_t kMaxStagesInRun = 64, kMaxNodesInRun = 2000;
constexpr int kMaxDepth = 16;  // Of loops and branches.

class Gatherer {
 public:
  Gatherer(Program& program, const SmallSteps& rules)
      : program_(program), rules_(rules), mentions_(CountMentions(program)) {}

  void Gather(Block& block) {
    Block gathered, run;
    Footprint footprint;
    const auto end_run = [&] {
      const bool only_copies =
          std::ranges::all_of(run, [](const Step& step) { return step.kind == Step::Kind::kCopy; });
      if (only_copies || (run.size() == 1 && run[0].blocks.empty())) {
        std::ranges::move(run, std::back_inserter(gathered));
      } else {
        gathered.push_back(Wrap(std::move(run)));
      }
      run.clear();
      footprint = {};
    };
    for (Step& step : block) {
      if (MayJoin(step) && (!step.blocks.empty() || rules_.joins_run(step)) && IsSmall(step)) {
        footprint.Add(step);
        if (std::ssize(footprint.arrays) > rules_.max_arrays) {
          end_run();
          footprint.Add(step);
        }
        run.push_back(std::move(step));
        if (footprint.stages >= kMaxStagesInRun || footprint.nodes >= kMaxNodesInRun) end_run();
        continue;
      }
      end_run();
      for (Block& inner : step.blocks) Gather(inner);
      gathered.push_back(std::move(step));
    }
    end_run();
    block = std::move(gathered);
  }

 private:
  bool MayJoin(const Step& step, int depth = 0) const {
    if (step.kind == Step::Kind::kLibrary || step.kind == Step::Kind::kSwap) return false;
    if (step.blocks.empty()) return rules_.joins_loop(step);
    return depth < kMaxDepth && std::ranges::all_of(
                                    step.blocks,
                                    [&](const Block& block) {
                                      return std::ranges::all_of(block, [&](const Step& inner) {
                                        return MayJoin(inner, depth + 1);
                                      });
                                    });
  }

  bool IsSmall(const Step& step) const {
    Footprint footprint;
    footprint.Add(step);
    return footprint.stages <= kMaxStagesInLoop && footprint.nodes <= kMaxNodesInLoop &&
           std::ssize(footprint.arrays) <= rules_.max_arrays;
  }

  Step Wrap(Block steps) {
    Step function{.kind = Step::Kind::kFunction};
    absl::btree_map<ArrayId, int> mentions;
    for (const Step& outermost : steps) {
      ForEachStep(outermost, [&](const Step& step) {
        for (const ArrayId array : ArraysOf(step)) ++mentions[array];
        function.writes.insert(function.writes.end(), step.writes.begin(), step.writes.end());
      });
    }
    int64_t room = rules_.private_bytes;
    for (const auto& [id, count] : mentions) {
      Array& array = program_.arrays[id];
      const bool is_local = count == mentions_[id] && array.place == Array::Place::kTemporary;
      if (is_local && array.bytes() <= std::min(room, rules_.max_private_array_bytes)) {
        array.place = Array::Place::kPrivate;
        room -= RoundUp(array.bytes(), 16);
      }
      if (array.place != Array::Place::kPrivate) function.reads.push_back(id);
    }
    SortAndDeduplicate(function.writes);
    std::erase_if(function.writes,
                  [&](ArrayId array) { return program_.arrays[array].place == Array::Place::kPrivate; });
    function.blocks.push_back(std::move(steps));
    return function;
  }

  Program& program_;
  const SmallSteps& rules_;
  const std::vector<int> mentions_;
};

}  // namespace

void GatherSmallSteps(Program& program, const SmallSteps& rules) {
  Gatherer(program, rules).Gather(program.steps);
}

}  // namespace kiln
