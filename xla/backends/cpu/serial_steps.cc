#include "xla/backends/cpu/serial_steps.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"

namespace kiln::cpu {
namespace {

// LLVM's time grows faster than the size of a function.
constexpr int64_t kMaxStagesInLoop = 2000;
constexpr int64_t kMaxStagesInRun = 64;

class Gatherer {
 public:
  explicit Gatherer(Program& program) : program_(program), mentions_(CountMentions(program)) {}

  void Gather(Block& block) {
    Block gathered, run;
    int64_t run_size = 0;
    const auto end_run = [&] {
      const bool only_copies =
          std::ranges::all_of(run, [](const Step& step) { return step.kind == Step::Kind::kCopy; });
      if (only_copies || (run.size() == 1 && run[0].blocks.empty())) {
        std::ranges::move(run, std::back_inserter(gathered));
      } else {
        gathered.push_back(Wrap(std::move(run)));
      }
      run.clear();
      run_size = 0;
    };
    for (Step& step : block) {
      if (step.blocks.empty() ? IsTiny(step) : IsSerial(step)) {
        run_size += StageCount(step);
        run.push_back(std::move(step));
        if (run_size >= kMaxStagesInRun) end_run();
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
  static int64_t StageCount(const Step& outermost) {
    int64_t count = 0;
    ForEachStep(outermost, [&](const Step& step) { count += std::ssize(step.stages); });
    return count;
  }

  // Larger kernels stay apart, since equal ones are then compiled only once.
  bool IsTiny(const Step& step) const {
    if (step.kind == Step::Kind::kCopy) return program_.arrays[step.writes[0]].bytes() <= 128;
    return step.kind == Step::Kind::kKernel && step.tile_counts.empty() &&
           std::ranges::all_of(step.stages, [](const Stage& stage) { return stage.Iterations() <= 8; });
  }

  static bool IsSerial(const Step& outermost) {
    bool serial = true;
    ForEachStep(outermost, [&](const Step& step) {
      serial &=
          step.kind != Step::Kind::kLibrary && step.kind != Step::Kind::kSwap && step.tile_counts.empty();
    });
    return serial && StageCount(outermost) <= kMaxStagesInLoop;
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
    for (const auto& [id, count] : mentions) {
      Array& array = program_.arrays[id];
      const bool is_local = count == mentions_[id] && array.place == Array::Place::kTemporary;
      if (is_local && array.bytes() <= kMaxStackArrayBytes) array.place = Array::Place::kPrivate;
      if (array.place != Array::Place::kPrivate) function.reads.push_back(id);
    }
    SortAndDeduplicate(function.writes);
    std::erase_if(function.writes,
                  [&](ArrayId array) { return program_.arrays[array].place == Array::Place::kPrivate; });
    function.blocks.push_back(std::move(steps));
    return function;
  }

  Program& program_;
  const std::vector<int> mentions_;
};

}  // namespace

void GatherSerialSteps(Program& program) { Gatherer(program).Gather(program.steps); }

}  // namespace kiln::cpu
