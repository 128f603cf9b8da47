#include "xla/runtime/fft/sweep.h"

#include <algorithm>
#include <variant>

#include "xla/base/arithmetic.h"
#include "xla/runtime/fft/butterflies.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/fft/sweep.cc"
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

  void operator()(const Butterflies<T>& step) const { RunButterflies(step, slots); }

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
    BlockIo<T>(step.rows, step.lines, first_line, line_count, vectors())
        .Load(reinterpret_cast<const T*>(step.table.data()));
    for (const auto& [slot, fine, coarse] : step.entries)
      slots[slot] = slots[slot] * (slots[fine] * slots[coarse]);
  }

  hn::Vec<D>* vectors() const { return &slots->re; }

  Slot<T>* slots;
  int64_t first_line, line_count;
};

template <typename T>
void RunLines(const Sweep<T>& sweep, int64_t begin, int64_t end, void* block) {
  const LinePlan<T>& plan = sweep.plan;
  for (int64_t first = begin; first < end; first += Slot<T>::kLanes) {
    const StepRunner<T> runner{static_cast<Slot<T>*>(block), first, std::min(Slot<T>::kLanes, end - first)};
    BlockIo<T>(plan.input, sweep.in_inner, first, runner.line_count, runner.vectors()).Load(sweep.in);
    for (const auto& step : plan.steps) std::visit(runner, step);
    BlockIo<T>(plan.output, sweep.out_inner, first, runner.line_count, runner.vectors())
        .Store(sweep.out, sweep.scale);
  }
}

}  // namespace
}  // namespace kiln::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::fft {

template <typename T>
bool RunSweep(const Sweep<T>& sweep, int64_t count, bool threaded) {
  const int64_t block_bytes = sweep.plan.slot_count * kSlotBytes;
  return TryEachRange(CeilDivide(count, kBlockLines<T>), block_bytes, threaded,
                      [&](int64_t begin, int64_t end) {
                        const Scratch block(block_bytes);
                        if (block.data() == nullptr) return false;
                        HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(RunLines<T>)
                        (sweep, begin * kBlockLines<T>, std::min(end * kBlockLines<T>, count), block.data());
                        return true;
                      });
}

template bool RunSweep(const Sweep<float>&, int64_t, bool);
template bool RunSweep(const Sweep<double>&, int64_t, bool);

}  // namespace kiln::fft
#endif
