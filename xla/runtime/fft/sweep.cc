#include "xla/runtime/fft/sweep.h"

#include <algorithm>
#include <variant>

#include "xla/base/arithmetic.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/fft/butterflies.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/fft/sweep.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "xla/runtime/fft/block_io-inl.h"
#include "xla/runtime/fft/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::fft::HWY_NAMESPACE {
namespace {

// Runs the steps of a plan on one block.
template <typename T>
struct StepRunner {
  using D = hn::ScalableTag<T>;

  void operator()(const Butterflies<T>& step) const { RunButterflies(step, slots, prefetcher); }

  void operator()(const Clear& step) const {
    for (int64_t vector : step.vectors) vectors()[vector] = hn::Zero(D());
  }

  void operator()(const Mirror& step) const {
    for (const auto& [from, to] : step.entries) slots[to] = slots[from].Conjugate();
  }

  void operator()(const Multiply<T>& step) const {
    for (const auto& [from, to, factor] : step.entries) slots[to] = slots[from] * Slot<T>::Splat(factor);
  }

  void operator()(const Untangle<T>& step) const {
    for (const auto& entry : step.entries) {
      Slot<T> low = slots[entry.low], high = slots[entry.high_from];
      UntanglePair(low, high, Slot<T>::Splat(entry.factor));
      slots[entry.low] = low;
      slots[entry.high_to] = high;
    }
  }

  void operator()(const Rotate<T>& step) const {
    BlockIo<T>(step.rows, step.lines, /*block_size=*/0)
        .Load(reinterpret_cast<const T*>(step.table.data()), first_line, line_count, vectors());
    for (const auto& [slot, fine, coarse] : step.entries) {
      slots[slot] = slots[slot] * (slots[fine] * slots[coarse]);
    }
  }

  hn::Vec<D>* vectors() const { return &slots->re; }

  Slot<T>* slots;
  int64_t first_line, line_count;
  Prefetcher& prefetcher;
};

// Loads and stores `group` lines at a time, for which `blocks` has room.
template <typename T>
void RunLines(const Sweep<T>& sweep, int64_t begin, int64_t end, int64_t group, bool stream, void* blocks) {
  constexpr int64_t kLanes = Slot<T>::kLanes;
  const LinePlan<T>& plan = sweep.plan;
  const BlockIo<T> input(plan.input, sweep.in_inner, 2 * plan.slot_count);
  const BlockIo<T> output(plan.output, sweep.out_inner, 2 * plan.slot_count);
  auto* const vectors = static_cast<typename Slot<T>::V*>(blocks);
  stream = stream && output.CanStream(sweep.out);
  for (int64_t first = begin; first < end; first += group) {
    const int64_t count = std::min(group, end - first);
    input.Load(sweep.in, first, count, vectors);
    Slot<T>* slots = static_cast<Slot<T>*>(blocks);
    for (int64_t line = first; line < first + count; line += kLanes, slots += plan.slot_count) {
      Prefetcher prefetcher;
      if (sweep.is_cold) prefetcher.input = input.MemoryOf(sweep.in, line + group);
      if (sweep.is_cold && !stream && sweep.in != sweep.out) {
        prefetcher.output = output.MemoryOf(sweep.out, line);
      }
      const StepRunner<T> runner = {slots, line, std::min(kLanes, end - line), prefetcher};
      for (const auto& step : plan.steps) std::visit(runner, step);
    }
    if (stream) {
      output.template Store<true>(sweep.out, first, count, vectors, sweep.scale);
    } else {
      output.template Store<false>(sweep.out, first, count, vectors, sweep.scale);
    }
  }
  if (stream) hwy::FlushStream();
}

}  // namespace
}  // namespace kiln::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::fft {
namespace {

// A smaller output may still be in the last-level cache when it is next read.
constexpr int64_t kLeastStreamedBytes = 24 << 20;

// Rows far apart are served better in longer pieces, and most of all where a stride with many factors of two
// maps them to few cache sets. So several blocks are loaded together, if they fit the second-level cache.
int64_t BlocksTogether(int64_t row_bytes, int64_t block_bytes) {
  const int64_t wanted = row_bytes % 2048 == 0 ? kMostBlocksTogether : row_bytes > 16384 ? 2 : 1;
  return std::clamp<int64_t>(Level2CacheSize() / block_bytes, 1, wanted);
}

}  // namespace

template <typename T>
bool RunSweep(const Sweep<T>& sweep, int64_t count, bool threaded) {
  const int64_t block_bytes = sweep.plan.slot_count * kSlotBytes;
  const int64_t blocks_per_thread = CeilDivide(count, kBlockLines<T> * (threaded ? ThreadCount() : 1));
  const int64_t together = std::min(
      BlocksTogether(sweep.in_inner * sweep.plan.input.parts * sizeof(T), block_bytes), blocks_per_thread);
  const int64_t group = together * kBlockLines<T>;
  const bool stream =
      sweep.in != sweep.out && count * sweep.plan.output.vectors.size() * sizeof(T) >= kLeastStreamedBytes;
  const auto run_groups = [&](int64_t begin, int64_t end) {
    const Scratch blocks(together * block_bytes);
    if (blocks.data() == nullptr) return false;
    HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(RunLines<T>)(sweep, begin * group, std::min(end * group, count), group,
                                                   stream, blocks.data());
    return true;
  };
  return TryEachRange(CeilDivide(count, group), together * block_bytes, threaded, run_groups);
}

template bool RunSweep(const Sweep<float>&, int64_t, bool);
template bool RunSweep(const Sweep<double>&, int64_t, bool);

}  // namespace kiln::fft
#endif
