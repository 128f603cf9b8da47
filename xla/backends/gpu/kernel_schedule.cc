#include "xla/backends/gpu/kernel_schedule.h"

#include <algorithm>
#include <bit>

#include "xla/base/arithmetic.h"
#include "xla/buffers/packing.h"
#include "xla/fusion/small_steps.h"

namespace kiln::gpu {
namespace {

constexpr int kUsualBlock = 256;
constexpr int kLargestBlock = 512;                     // Each thread may then have 128 registers.
constexpr int64_t kMaxGridThreads = int64_t{1} << 30;  // HIP counts them in 32 bits.

// In instructions. A block does this much in the time of a launch, or of a loop's trip through the host.
constexpr int64_t kMaxWorkInRun = 1 << 16;
constexpr int64_t kMaxWorkInLoop = 1 << 18;
// A look at the host's memory takes microseconds, and this much work takes about a hundred.
constexpr int64_t kWorkPerPoll = 1 << 24;
constexpr int64_t kWorkOfBarrier = 256;
// A loop this small is quickest in one thread, which needs no barriers and keeps its arrays in registers.
constexpr int64_t kMaxIterationsInOneThread = 16;
constexpr int64_t kMaxLocalBytes = 128;

int64_t WorkOf(const Step& step, const Program& program) {
  if (step.kind == Step::Kind::kCopy) return program.arrays[step.writes[0]].bytes() * 2;
  return step.stages[0].Iterations() * IterationCost(step.stages[0]);
}

class Scheduler {
 public:
  Scheduler(const Function& function, Program& program, const Architecture& architecture,
            bool is_deterministic)
      : function_(function),
        step_(*function.step),
        program_(program),
        budget_{architecture.warp_size, kUsualBlock, 0, is_deterministic} {
    ForEachStep(step_, [&](const Step& step) {
      for (const Stage& stage : step.stages) stages_.push_back(&stage);
      if (step.kind == Step::Kind::kWhile) largest_in_loop_ = std::max(largest_in_loop_, LargestStage(step));
    });
  }

  KernelSchedule Run() {
    if (step_.stages.size() == 1) {
      SpreadOverBlocks();
    } else {
      KeepInOneBlock();
    }
    PlaceArrays();
    int64_t exchange_bytes = 0;
    for (const auto& [stage, schedule] : schedule_.stages) {
      exchange_bytes = std::max(exchange_bytes, schedule.ExchangeBytes(budget_.warp_size, schedule_.threads));
    }
    schedule_.exchange_offset = schedule_.shared_bytes;
    schedule_.shared_bytes += exchange_bytes;
    if (largest_in_loop_ > 0) PlanPolls();
    return std::move(schedule_);
  }

 private:
  // The most iterations of any stage or copy.
  int64_t LargestStage(const Step& outermost) const {
    int64_t largest = 1;
    ForEachStep(outermost, [&](const Step& step) {
      for (const Stage& stage : step.stages) largest = std::max(largest, stage.Iterations());
      if (step.kind == Step::Kind::kCopy) largest = std::max(largest, program_.arrays[step.writes[0]].size);
    });
    return largest;
  }

  // The largest block that keeps a grid of one block for each tile within bounds.
  int64_t LargestBlock(int64_t wanted) const {
    const int64_t room = std::bit_floor<uint64_t>(kMaxGridThreads / Product(step_.tile_counts));
    return std::clamp<int64_t>(room, budget_.warp_size, wanted);
  }

  void SpreadOverBlocks() {
    const int64_t tiles = Product(step_.tile_counts);
    budget_.block = static_cast<int>(LargestBlock(kUsualBlock));
    budget_.wanted = CeilDivide(kBusyThreads, tiles);
    const StageSchedule& stage = schedule_.stages[stages_[0]] = ScheduleStage(*stages_[0], program_, budget_);
    int64_t threads =
        std::clamp<int64_t>(PowerOfTwoAbove(stage.items()) * stage.group, budget_.warp_size, budget_.block);
    // Smaller blocks reach more processors.
    const int64_t smallest =
        std::max(2 * budget_.warp_size, stage.group_is_minor || stage.group == 1 ? stage.group : kUsualBlock);
    while (threads > smallest && tiles * stage.threads() < kProcessors * threads) threads /= 2;
    schedule_.threads = static_cast<int>(threads);
    schedule_.blocks_per_tile =
        std::clamp<int64_t>(kMaxGridThreads / threads / tiles, 1, CeilDivide(stage.threads(), threads));
  }

  void KeepInOneBlock() {
    const bool is_alone = Product(step_.tile_counts) < kProcessors;
    // Every barrier in a loop costs more with each warp.
    const int64_t largest = LargestStage(step_), wanted = largest_in_loop_ > 0 ? largest_in_loop_
                                                          : is_alone           ? largest
                                                                               : largest / 4;
    budget_.block = static_cast<int>(std::clamp<int64_t>(
        PowerOfTwoAbove(wanted), budget_.warp_size, LargestBlock(is_alone ? kLargestBlock : kUsualBlock)));
    if (largest_in_loop_ > 0 && largest <= kMaxIterationsInOneThread) budget_.block = 1;
    budget_.wanted = schedule_.threads = budget_.block;
    for (const Stage* stage : stages_) schedule_.stages[stage] = ScheduleStage(*stage, program_, budget_);
  }

  void PlanPolls() {
    int64_t work = 0;  // No trip does more.
    ForEachStep(step_, [&](const Step& step) {
      work += kWorkOfBarrier + (step.blocks.empty() ? WorkOf(step, program_) : 0);
    });
    schedule_.trips_per_poll = static_cast<int32_t>(CeilDivide(kWorkPerPoll, work));
    if (schedule_.threads == 1) return;
    schedule_.verdict_offset = RoundUp(schedule_.shared_bytes, kWidestAccessBytes);
    schedule_.shared_bytes = schedule_.verdict_offset + kWidestAccessBytes;
  }

  void PlaceArrays() {
    if (step_.kind == Step::Kind::kKernel) {
      Packing packing = PackPrivateArrays(program_, step_, kWidestAccessBytes);
      schedule_.shared_offsets = std::move(packing.offsets);
      schedule_.shared_bytes = packing.size;
      return;
    }
    ForEachStep(step_, [&](const Step& step) {
      for (const ArrayId array : ArraysOf(step)) {
        if (program_.arrays[array].place == Array::Place::kPrivate) Place(array);
      }
      if (step.selector >= 0 && program_.arrays[step.selector].place == Array::Place::kPrivate) {
        Place(step.selector);
      }
    });
    for (const ArrayId array : function_.buffers) {
      const int64_t bytes = program_.arrays[array].bytes();
      if (largest_in_loop_ == 0 || bytes > (schedule_.threads == 1 ? kMaxLocalBytes : kPrivateBytes / 8)) {
        continue;
      }
      if (bytes == 0 || schedule_.shared_bytes + bytes > kPrivateBytes) continue;
      schedule_.cached.push_back(array);
      Place(array);
    }
  }

  void Place(ArrayId array) {
    const int64_t bytes = program_.arrays[array].bytes();
    if (schedule_.threads == 1 && bytes <= kMaxLocalBytes) return;
    if (schedule_.shared_offsets.emplace(array, schedule_.shared_bytes).second) {
      schedule_.shared_bytes += RoundUp(bytes, kWidestAccessBytes);
    }
  }

  const Function& function_;
  const Step& step_;
  Program& program_;
  ThreadBudget budget_;
  std::vector<const Stage*> stages_;
  int64_t largest_in_loop_ = 0;  // Zero if there is no loop.
  KernelSchedule schedule_;
};

}  // namespace

KernelSchedule ScheduleKernel(const Function& function, Program& program, const Architecture& architecture,
                              bool is_deterministic) {
  return Scheduler(function, program, architecture, is_deterministic).Run();
}

void GatherIntoBlocks(Program& program) {
  GatherSmallSteps(program,
                   {.joins_run = [&](const Step& step) { return WorkOf(step, program) <= kMaxWorkInRun; },
                    .joins_loop = [&](const Step& step) { return WorkOf(step, program) <= kMaxWorkInLoop; },
                    .max_private_array_bytes = kPrivateBytes / 2,
                    .private_bytes = kPrivateBytes,
                    .max_arrays = kMaxKernelArrays});
}

}  // namespace kiln::gpu
